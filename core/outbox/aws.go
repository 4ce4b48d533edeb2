package outbox

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"

	"freshet/core/awsconfig"
)

const (
	awsPerRequest = 10
	awsInFlight   = 16
	awsMaxBytes   = 1 << 20
	snsMaxBytes   = 256 << 10
	attributeType = "String"
)

// lazyClient returns a function that makes an AWS client at its first use, and
// tries again after a failure.
func lazyClient[C any](d Destination, region, userAgent string, build func(aws.Config) *C) func(context.Context) (*C, error) {
	var mu sync.Mutex
	var client *C
	return func(ctx context.Context) (*C, error) {
		mu.Lock()
		defer mu.Unlock()
		if client == nil {
			cfg, err := loadAWS(ctx, d, region, userAgent)
			if err != nil {
				return nil, err
			}
			client = build(cfg)
		}
		return client, nil
	}
}

func loadAWS(ctx context.Context, d Destination, region, userAgent string) (aws.Config, error) {
	account := awsconfig.Account{Region: cmp.Or(d.Region, region), AccessKeyID: d.AccessKeyID, SecretAccessKey: d.SecretAccessKey}
	cfg, err := awsconfig.Load(ctx, account, func(t *http.Transport) { t.MaxIdleConnsPerHost = awsInFlight })
	if name, version, _ := strings.Cut(userAgent, "/"); name != "" {
		version, _, _ = strings.Cut(version, " ")
		cfg.APIOptions = append(cfg.APIOptions, awsmiddleware.AddUserAgentKeyValue(name, version))
	}
	return cfg, err
}

// fifoIDs returns the group and the deduplication id, which only FIFO takes.
func fifoIDs(m *pendingMessage, fifo bool) (group, deduplication *string) {
	if !fifo {
		return nil, nil
	}
	return new(safeID(m.Subject)), new(safeID(m.ID))
}

func entryID(position int) *string { return new(strconv.Itoa(position)) }

// answers holds the results in a request's reply, by entry id.
type answers map[string]result

func (a answers) assign(messages []*pendingMessage) {
	for i, m := range messages {
		m.result = cmp.Or(a[*entryID(i)], result{deferred, "the reply did not mention the message"})
	}
}
