package outbox

import (
	"log/slog"
	"strings"
	"testing"

	"freshet/core/fault"
)

const someARN = "arn:aws:sns:eu-west-1:123456789012:name"

func TestCheckNamesTheCauseAndNoSecret(t *testing.T) {
	const hook, queue = "http://127.0.0.1/hunter2", "http://127.0.0.1/1/name"
	for want, d := range map[string]Destination{
		"the name must":    {Name: "a/b", SNS: someARN},
		"exactly one":      {Name: "d", SNS: someARN, Webhook: hook},
		"one of sns":       {Name: "d"},
		"topic's ARN":      {Name: "d", SNS: "arn:aws:sqs:eu-west-1:123456789012:hunter2"},
		"queue's URL":      {Name: "d", SQS: "http://u:hunter2@127.0.0.1/1/name"},
		"sqs must":         {Name: "d", SQS: someARN},
		"https:// URL":     {Name: "d", Webhook: "127.0.0.1/hunter2", Secret: "hunter2"},
		"needs a secret":   {Name: "d", Webhook: hook},
		"base64":           {Name: "d", Webhook: hook, Secret: "whsec_hunter2!"},
		"not for a webh":   {Name: "d", Webhook: hook, Secret: "hunter2", Region: "eu-west-1"},
		"only for a webh":  {Name: "d", SQS: queue, Secret: "hunter2"},
		"the endpoint":     {Name: "d", SQS: queue, Endpoint: "http://127.0.0.1?hunter2"},
		"or neither":       {Name: "d", SQS: queue, SecretAccessKey: "hunter2"},
		"be negative":      {Name: "d", SQS: queue, MaxBytes: -1},
		"most that AWS ta": {Name: "d", SQS: queue, MaxBytes: 2 << 20},
	} {
		err := d.Check()
		if fault.CodeOf(err) != fault.Invalid || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", want, err)
		}
	}
	if err := (Destination{Name: " d ", SNS: someARN + ".fifo\r\n"}).Check(); err != nil {
		t.Error(err)
	}
}

func TestNamesAreUnique(t *testing.T) {
	_, err := New(Config{Destinations: []Destination{{Name: "d", SNS: someARN}, {Name: "d ", SNS: someARN}}}, nil, nil, slog.Default())
	if err == nil || !strings.Contains(err.Error(), `two destinations are named "d"`) {
		t.Error(err)
	}
}

func TestRegionIsReadFromAQueuesURL(t *testing.T) {
	for host, want := range map[string]string{
		"sqs.eu-west-1.amazonaws.com":                   "eu-west-1",
		"us-gov-west-1.queue.amazonaws.com":             "us-gov-west-1",
		"vpce-1a-2b.sqs.cn-north-1.vpce.amazonaws.com.": "cn-north-1",
		"127.0.0.1:9324":                                "",
	} {
		if got := queueRegion("https://" + host + "/1/us-east-2.fifo"); got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func TestReasonIsOneShortStorableLine(t *testing.T) {
	for text, want := range map[string]string{
		"no match\nx-amz-security-token:hunter2": "no match",
		"a\x00\xff":                              `a\x00\xff`,
		"a" + strings.Repeat("é", 300):           "a" + strings.Repeat("é", 199) + "…",
	} {
		if got := newResult(unavailable, "%s", text).reason; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
