// Package outboxtest starts moto, a server that plays SNS and SQS, for tests.
package outboxtest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"freshet/core/testenv"
)

const startTime = time.Minute

// Server is a moto on loopback. It takes any keys. Its topics and queues are in
// the region us-east-1 and the account 123456789012.
type Server struct {
	Endpoint string
	SNS      *sns.Client
	SQS      *sqs.Client
}

// Moto starts a server that ends with the test.
func Moto(tb testing.TB) *Server {
	tb.Helper()
	endpoint, err := start(tb, testenv.Program(tb, "moto_server"))
	if err != nil {
		tb.Fatalf("start moto: %v", err)
	}
	cfg := aws.Config{
		BaseEndpoint: &endpoint,
		Region:       "us-east-1",
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
	return &Server{Endpoint: endpoint, SNS: sns.NewFromConfig(cfg), SQS: sqs.NewFromConfig(cfg)}
}

func start(tb testing.TB, program string) (string, error) {
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, "-H", "127.0.0.1", "-p", "0")
	cmd.Env = []string{"HOME=" + tb.TempDir(), "AWS_EC2_METADATA_DISABLED=true", "PYTHONUNBUFFERED=1"}
	output := &banner{endpoint: make(chan string, 1)}
	cmd.Stdout, cmd.Stderr = output, output
	var runErr error
	ended := make(chan struct{})
	go func() {
		runErr = cmd.Run()
		close(ended)
	}()
	end := sync.OnceFunc(func() {
		stop()
		<-ended
	})
	tb.Cleanup(end)
	select {
	case endpoint := <-output.endpoint:
		return endpoint, nil
	case <-ended:
	case <-time.After(startTime):
		end()
	}
	return "", fmt.Errorf("it named no address and ended with %w\n%s", runErr, &output.text)
}

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\D`)

// banner reads the output as far as the address that the server has picked.
type banner struct {
	text     bytes.Buffer
	found    bool
	endpoint chan string
}

func (b *banner) Write(p []byte) (int, error) {
	if !b.found {
		b.text.Write(p)
		if match := listening.FindSubmatch(b.text.Bytes()); match != nil {
			b.found = true
			b.endpoint <- string(match[1])
		}
	}
	return len(p), nil
}

// IgnoreAWSSettings keeps the caller's endpoint, profile and keys from the tests of a
// package. Call it in TestMain.
func IgnoreAWSSettings() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
}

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
