package standin

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func snsBatch(body string, ids ...string) string {
	form := "Action=PublishBatch"
	for i, id := range ids {
		form += fmt.Sprintf("&PublishBatchRequestEntries.member.%d.Id=%s&PublishBatchRequestEntries.member.%[1]d.Message=%[3]s", i+1, id, body)
	}
	return form
}

func TestSNSEnforcesTheRealLimits(t *testing.T) {
	const (
		entry     = "&PublishBatchRequestEntries.member.1."
		publish   = "Action=PublishBatch" + entry + "Id=0" + entry + "Message="
		attribute = entry + "MessageAttributes.entry.1.Name=n" + entry + "MessageAttributes.entry.1.Value.DataType=String" + entry + "MessageAttributes.entry.1.Value.StringValue="
	)
	full, ten := strings.Repeat("é", snsMaxBytes/2), strings.Split("0123456789", "")
	for i, c := range []struct {
		topic, form, reply string
		kept               int
	}{
		{"t", publish + full, "<MessageId>", 1},
		{"t", publish + full + "x", "BatchRequestTooLong", 0},
		{"t", publish + full + attribute + "v", "BatchRequestTooLong", 0},
		{"t", publish + "m" + attribute, "ParameterValueInvalid", 0},
		{"t", publish + "m" + attribute + "a%09b", "<MessageId>", 0},
		{"t", publish + "m" + entry + "MessageGroupId=g", "<MessageId>", 1},
		{"t", publish + "m" + entry + "MessageDeduplicationId=d", "MessageDeduplicationId", 0},
		{"t.fifo", publish + "m" + entry + "MessageDeduplicationId=d", "MessageGroupId", 0},
		{"t.fifo", publish + "m" + entry + "MessageGroupId=g", "MessageDeduplicationId", 0},
		{"none", publish + "m", "NotFound", 0},
		{"a:b", publish + "m", "TopicArn", 0},
		{"t", snsBatch("m", ten...), "<Successful>", 10},
		{"t", snsBatch("m"), "EmptyBatchRequest", 0},
		{"t", snsBatch("m", append(ten, "a")...), "TooManyEntriesInBatchRequest", 0},
		{"t", snsBatch(strings.Repeat("x", 30_000), ten...), "BatchRequestTooLong", 0},
		{"t", snsBatch("m", "a", "a"), "BatchEntryIdsNotDistinct", 0},
		{"t", snsBatch("m", "a.b"), "InvalidBatchEntryId", 0},
	} {
		s, arn, reply := NewSNS(), snsARNPrefix+c.topic, httptest.NewRecorder()
		s.CreateTopic("t")
		s.CreateTopic("t.fifo")
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(c.form+"&TopicArn="+arn))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		s.ServeHTTP(reply, request)
		if !strings.Contains(reply.Body.String(), c.reply) || s.Count(arn) != c.kept {
			t.Errorf("case %d: kept %d and answered %s; want %d and %s", i, s.Count(arn), reply.Body, c.kept, c.reply)
		}
	}
}
