package web

import (
	"io"
	"math"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A client must take so many bytes in each stall timeout, on average.
	pace = 256 << 10
	// A client that has got ahead of that pace may pause for up to so many timeouts, since
	// it may be reading from its own buffers.
	maxCredit = 32
	// The kernel would otherwise take megabytes for a client that reads nothing.
	maxUnsent = 128 << 10
)

// pacedListener drops a client that has stopped reading. A timeout on the whole
// reply would not do, since a download may take hours.
type pacedListener struct {
	net.Listener
	stall time.Duration
}

func (l pacedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, err
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		// If this fails, a stalled client is only dropped later.
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
	}
	return &pacedConn{TCPConn: tcp, stall: l.stall}, nil
}

type pacedConn struct {
	*net.TCPConn
	stall time.Duration
	due   time.Time // when the slowest client allowed has read all that was written
}

// extend sets the deadline for writing some more bytes. It counts from all that was
// written, because a write can block until the client has read most of what the
// buffers on both sides hold.
func (c *pacedConn) extend(bytes int64) {
	credit := max(0, time.Until(c.due)) + c.stall/pace*time.Duration(bytes)
	c.due = time.Now().Add(min(credit, maxCredit*c.stall))
	_ = c.SetWriteDeadline(c.due.Add(c.stall)) // the write will fail too
}

func (c *pacedConn) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, pace) {
		c.extend(int64(len(part)))
		n, err := c.TCPConn.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// ReadFrom copies a part at a time. It unwraps a LimitedReader instead of wrapping it in
// another, because net lets the kernel copy a file only through a single one.
func (c *pacedConn) ReadFrom(r io.Reader) (written int64, err error) {
	rest, ok := r.(*io.LimitedReader)
	if !ok {
		rest = &io.LimitedReader{R: r, N: math.MaxInt64}
	}
	for n := int64(pace); n == pace && err == nil; written, rest.N = written+n, rest.N-n {
		part := min(rest.N, pace)
		c.extend(part)
		n, err = c.TCPConn.ReadFrom(io.LimitReader(rest.R, part))
	}
	return written, err
}
