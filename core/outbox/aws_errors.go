package outbox

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
)

// AWS uses the same codes for a bad address and for a bad message, so the words
// have to be read too.
var (
	contentCode   = regexp.MustCompile(`BatchRequestTooLong|InvalidMessageContents|ParameterValueInvalid`)
	parameterCode = regexp.MustCompile(`InvalidParameter|Validation|TooManyEntries`)
	accessCode    = regexp.MustCompile(`(?i)kms|throttl|authoriz|denied|notfound|nonexistent|doesnotexist|expired|security`)

	// Group and deduplication ids follow from the address, not from the message.
	addressWords = regexp.MustCompile(`(?i)(topic|target|queue) ?(arn|name|url|type)|MessageGroupId|Deduplication`)
	contentWords = regexp.MustCompile(`(?i)too long|shorter than|empty message|message ?(attribute|body)`)
)

// requestResult classes the failure of a whole request. Whatever is not known
// to be about the messages is about the destination, which loses nothing.
func requestResult(err error) result {
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok && reply.HTTPStatusCode() == http.StatusRequestEntityTooLarge {
		return newResult(refused, "the request is too large (HTTP 413)")
	}
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return unanswered(err)
	}
	code, text, v := api.ErrorCode(), api.ErrorMessage(), unavailable
	switch parameter := parameterCode.MatchString(code); {
	case addressWords.MatchString(text):
	case contentCode.MatchString(code), parameter && contentWords.MatchString(text):
		v = refused
	case parameter:
		v = unexplained
	}
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return newResult(v, "%s (HTTP %d): %s", code, reply.HTTPStatusCode(), text)
	}
	return newResult(v, "%s: %s", code, text)
}

// entryResult classes a failure inside a successful reply.
func entryResult(code, text *string, senderFault bool) result {
	v := deferred
	switch {
	case accessCode.MatchString(aws.ToString(code)), senderFault && addressWords.MatchString(aws.ToString(text)):
		v = unavailable
	case senderFault:
		v = refused
	}
	return newResult(v, "%s: %s", aws.ToString(code), aws.ToString(text))
}

// unanswered leaves out the URL, which for a webhook may hold a secret.
func unanswered(err error) result {
	if errors.Is(err, context.DeadlineExceeded) {
		return newResult(unavailable, "no answer in time")
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		err = operation.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return newResult(unavailable, "no answer: %v", request.Err)
	}
	return newResult(unavailable, "%v", err)
}
