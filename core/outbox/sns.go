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

func topicLink(d Destination, userAgent string) link {
	t := topic{arn: d.SNS, fifo: strings.HasSuffix(d.SNS, ".fifo")}
	t.client = lazyClient(d, topicARN.FindStringSubmatch(d.SNS)[1], userAgent, func(cfg aws.Config) *sns.Client {
		return sns.NewFromConfig(cfg, func(o *sns.Options) {
			o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 // the courier retries
			if d.Endpoint != "" {
				o.BaseEndpoint = &d.Endpoint
			}
		})
	})
	return link{
		kind: "sns", target: d.SNS, ordered: t.fifo,
		batchLength: awsBatchLength, maxBytes: cmp.Or(d.MaxBytes, snsMaxBytes), inFlight: awsInFlight,
		check: checkForAWS, send: t.send,
	}
}

func (t topic) send(ctx context.Context, batch []*parcel) result {
	client, err := t.client(ctx)
	if err != nil {
		return unanswered(err)
	}
	request := &sns.PublishBatchInput{TopicArn: &t.arn}
	for i, p := range batch {
		request.PublishBatchRequestEntries = append(request.PublishBatchRequestEntries, t.entry(i, p))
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
	results.assign(batch)
	return result{}
}

func (t topic) entry(position int, p *parcel) types.PublishBatchRequestEntry {
	entry := types.PublishBatchRequestEntry{Id: entryID(position), Message: new(string(p.Body))}
	entry.MessageGroupId, entry.MessageDeduplicationId = fifoIDs(p, t.fifo)
	if len(p.Attributes) > 0 {
		entry.MessageAttributes = make(map[string]types.MessageAttributeValue, len(p.Attributes))
	}
	for name, value := range p.Attributes {
		entry.MessageAttributes[name] = types.MessageAttributeValue{DataType: new(attributeType), StringValue: &value}
	}
	return entry
}
