package outbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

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

const maxAttributeName = 256

var (
	attributeName     = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedAttribute = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
)

// checkForAWS holds a topic to the rules of a queue as well, because SNS accepts
// some messages that it then cannot hand to one.
func checkForAWS(m *pendingMessage) error {
	if len(m.Body) == 0 {
		return errors.New("the message is empty")
	}
	if !utf8.Valid(m.Body) {
		return errors.New("the message is not valid UTF-8")
	}
	if i := bytes.IndexFunc(m.Body, forbidden); i >= 0 {
		r, _ := utf8.DecodeRune(m.Body[i:])
		return fmt.Errorf("the message holds the character %U, which SQS forbids", r)
	}
	for name, value := range m.Attributes {
		if err := checkAttribute(name, value); err != nil {
			return fmt.Errorf("the attribute %q %w", name, err)
		}
	}
	return nil
}

func checkAttribute(name, value string) error {
	switch {
	case len(name) > maxAttributeName || !attributeName.MatchString(name) || reservedAttribute.MatchString(name):
		return errors.New("has a name that AWS forbids")
	case value == "":
		return errors.New("is empty")
	case !utf8.ValidString(value):
		return errors.New("is not valid UTF-8")
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) || forbidden(r) }):
		return fmt.Errorf("holds a control character: %+q", value)
	}
	return nil
}

func forbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

func attributeBytes(attributes map[string]string) (size int) {
	for name, value := range attributes {
		size += len(name) + len(attributeType) + len(value)
	}
	return size
}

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
	var status int // stays 0 if there was no reply
	if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		status = reply.HTTPStatusCode()
	}
	api, isAPI := errors.AsType[smithy.APIError](err)
	_, unreadable := errors.AsType[*smithy.DeserializationError](err)
	switch {
	case status == http.StatusRequestEntityTooLarge:
		return newResult(refused, "the request is too large (HTTP 413)")
	case status != 0 && !errors.Is(err, context.DeadlineExceeded) && (unreadable || isAPI && api.ErrorCode() == "UnknownError"):
		return foreignReply(status)
	case !isAPI:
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
	if status != 0 {
		return newResult(v, "%s (HTTP %d): %s", code, status, text)
	}
	return newResult(v, "%s: %s", code, text)
}

// foreignReply words a reply that is not in AWS's format, such as a proxy's.
func foreignReply(status int) result {
	answer := strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return newResult(unavailable, "the server answered %s and gave no reason; check the keys, their permissions and any proxy", answer)
	case status < http.StatusMultipleChoices:
		return newResult(unavailable, "the server answered %s, but not as AWS does; check the endpoint", answer)
	}
	return newResult(unavailable, "the server answered %s and gave no reason", answer)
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
