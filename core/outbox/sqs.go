package outbox

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

var (
	regionInHost = regexp.MustCompile(`(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.`)
	awsQueueHost = regexp.MustCompile(`(?i)^sqs\.[a-z0-9-]+\.amazonaws\.com$`)
)

type queue struct {
	url    string
	fifo   bool
	client func(context.Context) (*sqs.Client, error)
}

func queueTransport(d Destination, userAgent string) transport {
	q := queue{url: strings.TrimRight(d.SQS, "/")}
	q.fifo = strings.HasSuffix(q.url, ".fifo")
	q.client = lazyClient(d, queueRegion(d.SQS), userAgent, func(cfg aws.Config) *sqs.Client {
		return sqs.NewFromConfig(cfg, func(o *sqs.Options) {
			o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 // the sender retries
			// Left alone, the SDK would go to AWS whichever host the URL names. Told of
			// AWS's own, it could not use the FIPS or dual-stack one.
			if !awsQueueHost.MatchString(webURL(d.SQS).Host) && o.BaseEndpoint == nil {
				o.BaseEndpoint = new(origin(d.SQS))
			}
			if d.Endpoint != "" {
				o.BaseEndpoint = &d.Endpoint
			}
		})
	})
	return transport{
		kind: "sqs", target: d.SQS, ordered: q.fifo,
		perRequest: awsPerRequest, maxBytes: cmp.Or(d.MaxBytes, awsMaxBytes), inFlight: awsInFlight,
		check: checkForAWS, send: q.send,
	}
}

func queueRegion(queueURL string) string {
	if match := regionInHost.FindStringSubmatch(strings.ToLower(webURL(queueURL).Hostname())); match != nil {
		return match[1]
	}
	return ""
}

func (q queue) send(ctx context.Context, messages []*pendingMessage) result {
	client, err := q.client(ctx)
	if err != nil {
		return unanswered(err)
	}
	request := &sqs.SendMessageBatchInput{QueueUrl: &q.url}
	for i, m := range messages {
		request.Entries = append(request.Entries, q.entry(i, m))
	}
	reply, err := client.SendMessageBatch(ctx, request)
	if err != nil {
		return requestResult(err)
	}
	results := answers{}
	for _, entry := range reply.Successful {
		results[aws.ToString(entry.Id)] = result{verdict: accepted}
	}
	for _, entry := range reply.Failed {
		results[aws.ToString(entry.Id)] = entryResult(entry.Code, entry.Message, entry.SenderFault)
	}
	results.assign(messages)
	return result{}
}

func (q queue) entry(position int, m *pendingMessage) types.SendMessageBatchRequestEntry {
	entry := types.SendMessageBatchRequestEntry{Id: entryID(position), MessageBody: new(string(m.Body))}
	entry.MessageGroupId, entry.MessageDeduplicationId = fifoIDs(m, q.fifo)
	if len(m.Attributes) > 0 {
		entry.MessageAttributes = make(map[string]types.MessageAttributeValue, len(m.Attributes))
	}
	for name, value := range m.Attributes {
		entry.MessageAttributes[name] = types.MessageAttributeValue{DataType: new(attributeType), StringValue: &value}
	}
	return entry
}
