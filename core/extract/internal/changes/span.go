package changes

import (
	"context"
	"time"

	"freshet/core/extract/internal/artifact"
	"freshet/core/fault"
)

// Request names two versions. The earlier is From, or else that of the moment Since, or else the
// one before To. To is the newest if it is 0.
type Request struct {
	From, To int64
	Since    time.Time
}

// Span is two versions of an extract, which may be the same.
type Span struct {
	Task     int64
	From, To artifact.Version
	Oldest   artifact.Version // the first that From could be
	// Shortened says that Since was before the oldest, which From is instead.
	Shortened bool
}

// Warning says so if the span begins later than was asked.
func (s Span) Warning() string {
	if !s.Shortened {
		return ""
	}
	return "the task's history begins at " + s.From.DataTime.Format("2006-01-02 15:04:05 UTC") + ", so earlier changes are not listed"
}

// Resolve finds the versions that a request means.
func (r *Reader) Resolve(ctx context.Context, id int64, request Request) (s Span, err error) {
	s.Task = id
	if request.From != 0 && !request.Since.IsZero() {
		return s, fault.Field("since", "cannot be given with from")
	}
	if s.Oldest, err = r.Files.OldestComparable(ctx, id); err != nil {
		return s, err
	}
	if s.To, err = r.Files.Version(ctx, id, request.To); err != nil {
		return s, err
	}
	switch {
	case request.From != 0:
		s.From, err = r.Files.Version(ctx, id, request.From)
	case request.Since.IsZero() && s.To.Number > s.Oldest.Number:
		s.From, err = r.Files.Before(ctx, id, s.To.Number)
	case request.Since.Before(s.Oldest.DataTime):
		s.From, s.Shortened = s.Oldest, !request.Since.IsZero()
	default:
		s.From, err = r.Files.Find(ctx, id, 0, request.Since)
	}
	switch {
	case err != nil:
	case min(s.From.Number, s.To.Number) < s.Oldest.Number:
		err = fault.New(fault.NotFound, "the changes of task %d are kept from version %d on", id, s.Oldest.Number)
	case s.From.Number > s.To.Number:
		err = fault.Field("to", "must not be before version %d, at which the changes begin", s.From.Number)
	}
	return s, err
}
