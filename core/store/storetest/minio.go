// Package storetest starts a real S3 server for tests.
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"freshet/core/testenv"
)

// Server is a MinIO on loopback, in the region us-east-1.
type Server struct {
	Endpoint                     string
	AccessKeyID, SecretAccessKey string
	Client                       *s3.Client

	buckets atomic.Int64
}

// MinIO starts a server that ends with the test.
func MinIO(tb testing.TB) *Server {
	tb.Helper()
	program := testenv.Program(tb, "minio")
	var err error
	// MinIO cannot pick its own port, and another test may take the one picked for it.
	for range 3 {
		s := newServer(freeAddress(tb))
		if err = s.start(tb, program); err == nil {
			return s
		}
	}
	tb.Fatalf("start MinIO: %v", err)
	return nil
}

// Bucket makes an empty bucket and returns its name.
func (s *Server) Bucket(tb testing.TB) string {
	tb.Helper()
	name := fmt.Sprintf("bucket-%d", s.buckets.Add(1))
	if _, err := s.Client.CreateBucket(tb.Context(), &s3.CreateBucketInput{Bucket: &name}); err != nil {
		tb.Fatalf("make a bucket: %v", err)
	}
	return name
}

func freeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// newServer makes up a secret, so that another test's server is not taken for this one.
func newServer(address string) *Server {
	s := &Server{Endpoint: "http://" + address, AccessKeyID: "testkey", SecretAccessKey: rand.Text()}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint,
		Region:       "us-east-1",
		UsePathStyle: true,
		Credentials:  credentials.NewStaticCredentialsProvider(s.AccessKeyID, s.SecretAccessKey, ""),
	})
	return s
}

func (s *Server) start(tb testing.TB, program string) error {
	dir := tb.TempDir()
	ctx, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, "server", "--quiet", "--address", s.Endpoint[len("http://"):],
		"--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
	cmd.Env = []string{
		"HOME=" + dir, "MINIO_ROOT_USER=" + s.AccessKeyID, "MINIO_ROOT_PASSWORD=" + s.SecretAccessKey,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off",
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	var runErr error
	ended := make(chan struct{})
	go func() {
		runErr = cmd.Run()
		stop()
		close(ended)
	}()
	end := func() {
		stop()
		<-ended
	}
	tb.Cleanup(end)
	var err error
	testenv.Eventually(tb, func() string {
		_, err = s.Client.ListBuckets(ctx, nil, func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
		return testenv.Unless(err == nil || ctx.Err() != nil, "MinIO does not answer: %v", err)
	})
	if err != nil {
		end()
		return fmt.Errorf("%w; it ended with %w\n%s", err, runErr, &output)
	}
	return nil
}
