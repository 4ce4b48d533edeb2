package outbox

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"freshet/core/fault"
)

// Destination is a topic, a queue or a webhook. Deliveries belong to its name,
// so they follow a corrected address.
type Destination struct {
	Name              string
	SNS, SQS, Webhook string   // exactly one: a topic's ARN, a queue's URL, or any URL
	Secret            string   // signs a webhook's requests
	Events            []string // what Announce sends here
	Tasks, Themes     []string // if there are any, only messages about one of them

	// These are optional. The region is otherwise that of the ARN or the queue's
	// URL, and the keys are looked for where the AWS tools look.
	Endpoint, Region, AccessKeyID, SecretAccessKey string

	// MaxBytes limits a message with its attributes, and a request. If it is 0, the
	// limit is 256 KiB for SNS, 1 MiB for SQS and none for a webhook.
	MaxBytes int

	publicOnly bool // a webhook may reach no internal address
}

var (
	destinationName = regexp.MustCompile(`^[\w.-]{1,64}$`)
	topicARN        = regexp.MustCompile(`^arn:[a-z-]+:sns:([a-z0-9-]+):\w+:[\w-]+(\.fifo)?$`)
)

// Check says what is wrong with the settings. It quotes none but the name.
func (d Destination) Check() error {
	d = d.trimmed()
	if err := d.check(); err != nil {
		return fault.New(fault.Invalid, "destination %q: %w", d.Name, err)
	}
	return nil
}

func (d Destination) wants(m Message) bool {
	id := strconv.FormatInt(m.TaskID, 10)
	wantsTask := m.TaskID == 0 || slices.Contains(d.Tasks, id) || !m.Private && overlap(d.Tasks, []string{m.TaskName})
	return slices.Contains(d.Events, m.Event) && wantsTask && overlap(d.Themes, m.Themes)
}

// overlap takes an empty list for everything.
func overlap(asked, given []string) bool {
	return len(asked) == 0 || len(given) == 0 || slices.ContainsFunc(given, func(name string) bool {
		return slices.ContainsFunc(asked, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

func (d Destination) trimmed() Destination {
	d.Events = slices.Clone(d.Events)
	for i, event := range d.Events {
		d.Events[i] = strings.TrimSpace(event)
	}
	for _, field := range []*string{&d.Name, &d.SNS, &d.SQS, &d.Webhook, &d.Endpoint, &d.Region, &d.AccessKeyID, &d.SecretAccessKey} {
		*field = strings.TrimSpace(*field)
	}
	return d
}

func (d Destination) check() error {
	addresses := slices.DeleteFunc([]string{d.SNS, d.SQS, d.Webhook}, func(s string) bool { return s == "" })
	switch {
	case !destinationName.MatchString(d.Name):
		return errors.New("the name must be 1 to 64 letters, digits, dots, hyphens or underscores")
	case len(addresses) != 1:
		return errors.New("give exactly one of sns, sqs and webhook")
	case d.MaxBytes < 0:
		return errors.New("the size limit cannot be negative")
	case d.Webhook != "":
		return d.checkWebhook()
	}
	return d.checkAWS()
}

func (d Destination) checkWebhook() error {
	switch {
	case webURL(d.Webhook) == nil:
		return errors.New("webhook must be an http:// or https:// URL")
	case d.Secret == "":
		return errors.New("a webhook needs a secret to sign its requests")
	case newSigner(d.Secret) == nil:
		return errors.New("a secret that starts with whsec_ must go on in base64")
	case d.Endpoint+d.Region+d.AccessKeyID+d.SecretAccessKey != "":
		return errors.New("an endpoint, a region and keys are for sns and sqs, not for a webhook")
	}
	return nil
}

func (d Destination) checkAWS() error {
	switch {
	case d.SNS != "" && !topicARN.MatchString(d.SNS):
		return errors.New("sns must be a topic's ARN, such as arn:aws:sns:us-east-1:123456789012:name")
	case d.SQS != "" && (!isPlainURL(d.SQS) || strings.Trim(webURL(d.SQS).Path, "/") == ""):
		return errors.New("sqs must be a queue's URL, such as https://sqs.us-east-1.amazonaws.com/123456789012/name")
	case d.Endpoint != "" && !isPlainURL(d.Endpoint):
		return errors.New("the endpoint must be an http:// or https:// URL with no password or query")
	case (d.AccessKeyID == "") != (d.SecretAccessKey == ""):
		return errors.New("give both the access key id and the secret access key, or neither")
	case d.Secret != "":
		return errors.New("a secret is only for a webhook")
	case d.MaxBytes > awsMaxBytes:
		return errors.New("the size limit cannot be over 1048576 bytes, the most that AWS takes")
	}
	return nil
}

// webURL returns nil for anything but an HTTP URL.
func webURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	return u
}

// isPlainURL reports whether text is an HTTP URL with no place for a secret.
func isPlainURL(text string) bool {
	u := webURL(text)
	return u != nil && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// origin leaves out every part of a checked URL that could hold a secret.
func origin(text string) string {
	u := webURL(text)
	return u.Scheme + "://" + u.Host
}

func (d Destination) transport(userAgent string) transport {
	switch {
	case d.SNS != "":
		return topicTransport(d, userAgent)
	case d.SQS != "":
		return queueTransport(d, userAgent)
	}
	return webhookTransport(d, userAgent)
}
