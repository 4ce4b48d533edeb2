// Package awsconfig loads the AWS SDK's settings as all of Freshet's clients need
// them: quiet, on HTTP/1.1, and with credentials that are renewed before they expire.
package awsconfig

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/logging"
)

// Account leaves what is empty to the SDK's usual chain.
type Account struct{ Region, AccessKeyID, SecretAccessKey string }

// Load calls tune last, on the transport that clients will use.
func Load(ctx context.Context, account Account, tune func(*http.Transport)) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(account.Region),
		config.WithDefaultRegion("us-east-1"),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(oneRequestAtATime, tune)),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // any other replaces the transport's dialer
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }),
	}
	if account.AccessKeyID != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(account.AccessKeyID, account.SecretAccessKey, "")))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return cfg, fmt.Errorf("load the AWS settings: %w", err)
	}
	return cfg, nil
}

// oneRequestAtATime lets a request that stalls take its dead connection along. The
// SDK's transport already offers HTTP/2 in its handshake, so that is withdrawn too.
func oneRequestAtATime(t *http.Transport) {
	t.ForceAttemptHTTP2, t.TLSClientConfig.NextProtos = false, []string{"http/1.1"}
	t.WriteBufferSize = 32 << 10
}
