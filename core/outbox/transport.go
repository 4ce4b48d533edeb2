package outbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"freshet/core/db"
	"freshet/core/fault"
)

const (
	maxIDLength     = 128
	maxReasonLength = 400
)

// transport makes the requests to one destination, and knows its limits.
type transport struct {
	kind, target string
	ordered      bool // a message waits for the earlier ones of its subject
	perRequest   int
	maxBytes     int
	inFlight     int

	// check says why a message can never be sent. It may be nil.
	check func(*pendingMessage) error
	// send makes one request. It gives a result for the whole of it, or else
	// returns the zero result and sets each message's.
	send func(context.Context, []*pendingMessage) result
}

// pendingMessage is a delivery that is being sent.
type pendingMessage struct {
	Message
	RowID    int64
	Attempts int
	Size     int // as the destination counts it
	result
}

// result is what came of trying a message, and why.
type result struct {
	verdict verdict
	reason  string
}

type verdict int

const (
	untried     verdict = iota
	accepted            // the destination has it
	deferred            // it failed alone, and may succeed later
	refused             // it can never be sent
	unexplained         // refused, with no word on whether it or the destination is wrong
	unavailable         // the destination is at fault
)

// newResult keeps the start of a reason's first line. The rest of an AWS error
// can quote the request, session token and all.
func newResult(v verdict, format string, args ...any) result {
	reason, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n")
	if len(reason) > maxReasonLength {
		reason = strings.ToValidUTF8(reason[:maxReasonLength], "") + "…"
	}
	return result{v, db.Text(reason)}
}

// pack refuses what cannot be sent, and divides the rest into requests.
func (t transport) pack(messages []*pendingMessage) (requests [][]*pendingMessage) {
	room := 0
	for _, m := range messages {
		if err := t.admit(m); err != nil {
			m.result = newResult(refused, "%v", err)
			continue
		}
		if len(requests) == 0 || m.Size > room || len(requests[len(requests)-1]) == t.perRequest {
			requests, room = append(requests, nil), t.maxBytes
		}
		last := &requests[len(requests)-1]
		*last, room = append(*last, m), room-m.Size
	}
	return requests
}

func (t transport) admit(m *pendingMessage) error {
	if t.check != nil {
		if err := t.check(m); err != nil {
			return err
		}
		m.Size += attributeBytes(m.Attributes)
	}
	if m.Size > t.maxBytes {
		return fmt.Errorf("the message has %d bytes, over the limit of %d", m.Size, t.maxBytes)
	}
	return nil
}

// deliver sets the result of each message. A request that is refused whole is
// split, so that one bad message does not fail the others.
func (t transport) deliver(ctx context.Context, messages []*pendingMessage) {
	whole := t.trySend(ctx, messages)
	switch {
	case whole.verdict == untried:
	case (whole.verdict == refused || whole.verdict == unexplained) && len(messages) > 1:
		t.deliver(ctx, messages[:len(messages)/2])
		t.deliver(ctx, messages[len(messages)/2:])
	default:
		for _, m := range messages {
			m.result = whole
		}
	}
}

// trySend takes a panic for a fault of the destination, which keeps the messages.
func (t transport) trySend(ctx context.Context, messages []*pendingMessage) (whole result) {
	err := fault.Guard(func() error {
		whole = t.send(ctx, messages)
		return nil
	})()
	if err != nil {
		return newResult(unavailable, "%v", err)
	}
	return whole
}

// safeID returns id if it is short and all visible ASCII, or else its hash.
func safeID(id string) string {
	if id == "" || len(id) > maxIDLength || strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return hashed(id)
	}
	return id
}

func hashed(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])
}
