package outbox

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
)

type topic struct {
	arn    string
	fifo   bool
	client func(context.Context) (*sns.Client, error)
}

func topicTransport(d Destination, userAgent string) transport {
	t := topic{arn: d.SNS, fifo: strings.HasSuffix(d.SNS, ".fifo")}
	t.client = lazyClient(d, topicARN.FindStringSubmatch(d.SNS)[1], userAgent, func(cfg aws.Config) *sns.Client {
		return sns.NewFromConfig(cfg, func(o *sns.Options) {
			o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 // the sender retries
			if d.Endpoint != "" {
				o.BaseEndpoint = &d.Endpoint
			}
		})
	})
	return transport{
		kind: "sns", target: d.SNS, ordered: t.fifo,
		perRequest: awsPerRequest, maxBytes: cmp.Or(d.MaxBytes, snsMaxBytes), inFlight: awsInFlight,
		check: checkForAWS, send: t.send,
	}
}

func (t topic) send(ctx context.Context, messages []*pendingMessage) result {
	client, err := t.client(ctx)
	if err != nil {
		return unanswered(err)
	}
	request := &sns.PublishBatchInput{TopicArn: &t.arn}
	for i, m := range messages {
		request.PublishBatchRequestEntries = append(request.PublishBatchRequestEntries, t.entry(i, m))
	}
	reply, err := client.PublishBatch(ctx, request)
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

func (t topic) entry(position int, m *pendingMessage) types.PublishBatchRequestEntry {
	entry := types.PublishBatchRequestEntry{Id: entryID(position), Message: new(string(m.Body))}
	entry.MessageGroupId, entry.MessageDeduplicationId = fifoIDs(m, t.fifo)
	if len(m.Attributes) > 0 {
		entry.MessageAttributes = make(map[string]types.MessageAttributeValue, len(m.Attributes))
	}
	for name, value := range m.Attributes {
		entry.MessageAttributes[name] = types.MessageAttributeValue{DataType: new(attributeType), StringValue: &value}
	}
	return entry
}
