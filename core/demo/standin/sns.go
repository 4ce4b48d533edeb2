package standin

import (
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	snsARNPrefix     = "arn:aws:sns:us-east-1:123456789012:"
	snsDeduplication = 5 * time.Minute
)

// SNS plays PublishBatch, with the real limits on sizes in bytes,
// entry ids, attributes and FIFO ids. It checks no signature.
type SNS struct {
	mu        sync.Mutex
	topics    map[string]*snsTopic
	hooks     SNSHooks
	requests  int
	countOnly bool
}

// SNSMessage is a published message.
type SNSMessage struct {
	Body                     string
	Attributes               map[string]string
	GroupID, DeduplicationID string
}

// SNSHooks watch and spoil requests. Each may be nil. They run concurrently,
// before the reply, and may block.
type SNSHooks struct {
	Request  func(arn string, messages []SNSMessage) SNSFault // before any check
	Entry    func(arn string, m SNSMessage) SNSFault          // for each message of a valid request
	Accepted func(arn string, m SNSMessage)                   // for each that reaches the subscribers
}

// SNSFault is what goes wrong with a request or an entry. The zero value is nothing.
type SNSFault struct {
	Code, Text string // with a code, it is refused
	Status     int    // 400 if 0; an entry is the sender's fault below 500

	// LoseReply closes a request's connection after the work is done. An entry is
	// dropped, and left out of both lists of the reply.
	LoseReply bool
}

type snsTopic struct {
	messages []SNSMessage
	count    int
	seen     map[string]time.Time // by deduplication id
}

// NewSNS returns one with no topics.
func NewSNS() *SNS { return &SNS{topics: map[string]*snsTopic{}} }

// CreateTopic makes a topic unless it exists, FIFO if the name ends in .fifo.
// Its ARN is arn:aws:sns:us-east-1:123456789012:NAME.
func (s *SNS) CreateTopic(name string) (arn string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if arn = snsARNPrefix + name; s.topics[arn] == nil {
		s.topics[arn] = &snsTopic{seen: map[string]time.Time{}}
	}
	return arn
}

// DeleteTopic removes a topic and its messages.
func (s *SNS) DeleteTopic(arn string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.topics, arn)
}

// Messages returns what a topic's subscribers got, in order.
func (s *SNS) Messages(arn string) []SNSMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if topic := s.topics[arn]; topic != nil {
		return slices.Clone(topic.messages)
	}
	return nil
}

// Count returns how many messages a topic's subscribers got.
func (s *SNS) Count(arn string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if topic := s.topics[arn]; topic != nil {
		return topic.count
	}
	return 0
}

// Requests returns how many requests there have been, good or bad.
func (s *SNS) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// CountOnly makes it keep no further messages, only their number.
func (s *SNS) CountOnly() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.countOnly = true
}

// Intercept replaces the hooks.
func (s *SNS) Intercept(hooks SNSHooks) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = hooks
}

func (s *SNS) begin() SNSHooks {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	return s.hooks
}

func (s *SNS) topic(arn string) *snsTopic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.topics[arn]
}

// keep reports whether an accepted message reaches the subscribers. A repeat on
// a FIFO topic does not, nor does one with a control character in an attribute.
func (s *SNS) keep(topic *snsTopic, m SNSMessage) bool {
	for _, value := range m.Attributes {
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
			return false
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.DeduplicationID != "" {
		if time.Since(topic.seen[m.DeduplicationID]) < snsDeduplication {
			return false
		}
		topic.seen[m.DeduplicationID] = time.Now()
	}
	topic.count++
	if !s.countOnly {
		topic.messages = append(topic.messages, m)
	}
	return true
}
