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

// link is the way to one destination.
type link struct {
	kind, target string
	ordered      bool // a message waits for the earlier ones of its subject
	batchLength  int
	maxBytes     int
	inFlight     int

	// check says why a message can never be sent. It may be nil.
	check func(*parcel) error
	// send makes one request. It gives a result for the whole of it, or else
	// returns the zero result and sets each parcel's.
	send func(context.Context, []*parcel) result
}

// parcel is a delivery on its way.
type parcel struct {
	Message
	row      int64
	attempts int
	size     int // as the destination counts it
	result
}

// result is what came of trying a message, and why.
type result struct {
	verdict verdict
	reason  string
}

type verdict int

const (
	untried  verdict = iota
	accepted         // the destination has it
	deferred         // it failed alone, and may pass later
	refused          // it can never pass
	doubted          // refused, with no word on whether it or the destination is wrong
	stopped          // the destination is at fault
)

// because keeps the start of a reason's first line. The rest of an AWS error
// can quote the request, session token and all.
func because(v verdict, format string, args ...any) result {
	reason, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n")
	if len(reason) > maxReasonLength {
		reason = strings.ToValidUTF8(reason[:maxReasonLength], "") + "…"
	}
	return result{v, db.Text(reason)}
}

// pack refuses what cannot be sent, and puts the rest in batches.
func (l link) pack(parcels []*parcel) (batches [][]*parcel) {
	room := 0
	for _, p := range parcels {
		if err := l.admit(p); err != nil {
			p.result = because(refused, "%v", err)
			continue
		}
		if len(batches) == 0 || p.size > room || len(batches[len(batches)-1]) == l.batchLength {
			batches, room = append(batches, nil), l.maxBytes
		}
		last := &batches[len(batches)-1]
		*last, room = append(*last, p), room-p.size
	}
	return batches
}

func (l link) admit(p *parcel) error {
	if l.check != nil {
		if err := l.check(p); err != nil {
			return err
		}
		p.size += attributeBytes(p.Attributes)
	}
	if p.size > l.maxBytes {
		return fmt.Errorf("the message has %d bytes, over the limit of %d", p.size, l.maxBytes)
	}
	return nil
}

// deliver sets the result of each parcel. A batch that is refused whole is
// split, so that one bad message does not sink the others.
func (l link) deliver(ctx context.Context, batch []*parcel) {
	whole := l.request(ctx, batch)
	switch {
	case whole.verdict == untried:
	case (whole.verdict == refused || whole.verdict == doubted) && len(batch) > 1:
		l.deliver(ctx, batch[:len(batch)/2])
		l.deliver(ctx, batch[len(batch)/2:])
	default:
		for _, p := range batch {
			p.result = whole
		}
	}
}

// request takes a panic for a fault of the destination, which keeps the messages.
func (l link) request(ctx context.Context, batch []*parcel) (whole result) {
	err := func() (err error) {
		defer fault.Recover(&err)
		whole = l.send(ctx, batch)
		return nil
	}()
	if err != nil {
		return because(stopped, "%v", err)
	}
	return whole
}

// token returns id if it is short and all visible ASCII, or else its hash.
func token(id string) string {
	if id == "" || len(id) > maxIDLength || strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return hashed(id)
	}
	return id
}

func hashed(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])
}
