package store

import (
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Limit holds some copies together to a number of bytes a second.
type Limit struct {
	limiter *rate.Limiter
	// Slow uploads keep their buffers for long, and so must not draw on those of all others.
	buffers *buffers
}

// NewLimit returns nil, which limits nothing, for a rate of 0.
func NewLimit(bytesPerSecond int64) *Limit {
	if bytesPerSecond == 0 {
		return nil
	}
	return &Limit{rate.NewLimiter(rate.Limit(bytesPerSecond), int(max(1, bytesPerSecond/20))), newBuffers(2 * partSize)}
}

// Progress is how far a copy under way has come. None of it is on disk for good yet.
type Progress struct {
	Files, Bytes atomic.Int64 // done with, whether copied or skipped
	Moved        atomic.Int64 // bytes that were copied or compared, also in vain
}

// meter counts the bytes of one file into a Progress, and holds them to a Limit.
// A nil meter does neither.
type meter struct {
	ctx      context.Context
	limit    *Limit
	progress *Progress
	size     int64
	passed   atomic.Int64 // more than size, if parts were sent twice
	onRead   bool         // the bytes are measured as they are read, not as they are sent
}

func (m *meter) buffers() *buffers {
	if m == nil || m.limit == nil {
		return sharedBuffers
	}
	return m.limit.buffers
}

// step returns how many of so many bytes may pass at once.
func (m *meter) step(n int64) int64 {
	if m.limit == nil {
		return n
	}
	return min(n, int64(m.limit.limiter.Burst()))
}

// pass waits until so many bytes may pass, and counts them.
func (m *meter) pass(n int64) error {
	for m != nil && n > 0 {
		step := m.step(n)
		if m.limit != nil {
			if err := m.limit.limiter.WaitN(m.ctx, int(step)); err != nil {
				return err
			}
		}
		passed := m.passed.Add(step)
		m.progress.Bytes.Add(min(passed, m.size) - min(passed-step, m.size))
		m.progress.Moved.Add(step)
		n -= step
	}
	return nil
}

// restart takes back what was counted.
func (m *meter) restart() { m.progress.Bytes.Add(-min(m.passed.Swap(0), m.size)) }

// finish counts all of a file that arrived or was skipped, and nothing of one that failed.
func (m *meter) finish(err error) {
	if err != nil {
		m.restart()
		return
	}
	m.progress.Bytes.Add(m.size - min(m.passed.Swap(m.size), m.size))
	m.progress.Files.Add(1)
}

// sending measures the body of a request, unless its bytes were measured before.
func (m *meter) sending(body io.Reader) io.Reader {
	if m == nil || m.onRead {
		return body
	}
	return meteredReader{body, m}
}

type meteredReader struct {
	io.Reader
	meter *meter
}

func (r meteredReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p[:r.meter.step(int64(len(p)))])
	if err := r.meter.pass(int64(n)); err != nil {
		return 0, err
	}
	return n, err
}
