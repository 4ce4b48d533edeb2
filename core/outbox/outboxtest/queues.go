package outboxtest

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Topic makes a topic, FIFO if the name ends in .fifo, and returns its ARN.
func (s *Server) Topic(tb testing.TB, name string) string {
	tb.Helper()
	topic, err := s.SNS.CreateTopic(tb.Context(), &sns.CreateTopicInput{Name: &name, Attributes: fifo(name, "FifoTopic")})
	if err != nil {
		tb.Fatalf("make a topic: %v", err)
	}
	return *topic.TopicArn
}

// Queue makes a queue, FIFO if the name ends in .fifo, and returns its URL.
func (s *Server) Queue(tb testing.TB, name string) string {
	tb.Helper()
	queue, err := s.SQS.CreateQueue(tb.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: fifo(name, "FifoQueue")})
	if err != nil {
		tb.Fatalf("make a queue: %v", err)
	}
	return *queue.QueueUrl
}

func fifo(name, attribute string) map[string]string {
	if !strings.HasSuffix(name, ".fifo") {
		return nil
	}
	return map[string]string{attribute: "true"}
}

// Subscribe has a topic's messages put in a queue, each in SNS's JSON envelope.
func (s *Server) Subscribe(tb testing.TB, arn, queueURL string) {
	tb.Helper()
	queue, err := s.SQS.GetQueueAttributes(tb.Context(), &sqs.GetQueueAttributesInput{
		QueueUrl: &queueURL, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameQueueArn},
	})
	if err == nil {
		_, err = s.SNS.Subscribe(tb.Context(), &sns.SubscribeInput{TopicArn: &arn, Protocol: new("sqs"), Endpoint: new(queue.Attributes["QueueArn"])})
	}
	if err != nil {
		tb.Fatalf("subscribe a queue: %v", err)
	}
}

// Drain removes every message that is in a queue now, and returns the bodies.
func (s *Server) Drain(tb testing.TB, queueURL string) (bodies []string) {
	tb.Helper()
	for {
		reply, err := s.SQS.ReceiveMessage(tb.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queueURL, MaxNumberOfMessages: 10})
		if err != nil {
			tb.Fatalf("read a queue: %v", err)
		}
		if len(reply.Messages) == 0 {
			return bodies
		}
		remove := &sqs.DeleteMessageBatchInput{QueueUrl: &queueURL}
		for _, m := range reply.Messages {
			bodies = append(bodies, *m.Body)
			remove.Entries = append(remove.Entries, types.DeleteMessageBatchRequestEntry{Id: m.MessageId, ReceiptHandle: m.ReceiptHandle})
		}
		if _, err := s.SQS.DeleteMessageBatch(tb.Context(), remove); err != nil {
			tb.Fatalf("empty a queue: %v", err)
		}
	}
}
