package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

var (
	errStalled = &failure{text: "the connection to the S3 server stalled", transient: true}

	// These come with a status that does not show them to be transient.
	transientCodes = []string{
		"BadDigest", "InvalidDigest", "IncompleteBody", "RequestTimeout", "SlowDown", "InternalError",
		"OperationAborted", "NoSuchUpload", "ExpiredToken",
	}
)

// explain turns an error of the SDK into a failure. The chain is cut here, lest
// a missing credentials file pass for a missing object.
func (b *bucket) explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	if _, nested := errors.AsType[*smithy.OperationError](operation.Err); nested {
		_, busy := errors.AsType[*retry.MaxAttemptsError](operation.Err)
		return &failure{text: "find AWS credentials: " + operation.Err.Error(), transient: busy || isNetwork(err)}
	}
	status := 0
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = reply.HTTPStatusCode()
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return b.explainReply(status, api.ErrorCode(), api.ErrorMessage())
	}
	if status >= http.StatusMultipleChoices {
		return b.explainReply(status, http.StatusText(status), "")
	}
	return explainTransport(operation.Err)
}

func (b *bucket) explainReply(status int, code, message string) error {
	switch {
	case code == "NoSuchBucket":
		return &failure{text: fmt.Sprintf("the bucket %s does not exist", b.name)}
	case status == http.StatusNotFound && (code == "NoSuchKey" || code == "NotFound"):
		return errMissing
	case status == http.StatusPreconditionFailed || code == "InvalidRange":
		return errChanged
	case status == http.StatusMovedPermanently:
		message = "the bucket is in another region"
	}
	text := fmt.Sprintf("S3 answered %d %s", status, code)
	if message != "" && message != code {
		text += fmt.Sprintf(": %.300s", message)
	}
	busy := status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	return &failure{
		text:      text,
		refused:   status == http.StatusForbidden || status == http.StatusNotImplemented,
		transient: busy && status != http.StatusNotImplemented || slices.Contains(transientCodes, code),
	}
}

func explainTransport(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) && !isDial(err) {
		return errStalled
	}
	if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return &failure{text: "reach the S3 server: " + send.Err.Error(), transient: !untrusted, unreachable: isDial(err)}
	}
	if garbled, ok := errors.AsType[*smithy.DeserializationError](err); ok {
		return &failure{text: "read the S3 server's reply: " + garbled.Err.Error(), transient: true}
	}
	return &failure{text: err.Error(), transient: isNetwork(err)}
}

func isNetwork(err error) bool {
	_, ok := errors.AsType[*net.OpError](err)
	return ok
}

func isDial(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}
