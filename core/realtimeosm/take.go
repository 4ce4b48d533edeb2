package realtimeosm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"freshet/core/auth"
	"freshet/core/db"
	"freshet/core/extract"
	"freshet/core/fault"
)

// Real-time OSM's defaults.
const (
	defaultKey      = "masterpassword"
	defaultInterval = 600 * time.Second
)

// task is an old one with its outline, or why it has none.
type task struct {
	oldTask
	coverage extract.Coverage
	err      error
}

// run is the transaction of an import, and what has come of it.
type run struct {
	tx      *db.Tx
	dryRun  bool
	owners  map[string]int64 // the users here, by their names there
	refused map[string]bool  // and those who could not be taken

	lines                        []string
	users, tasks, before, failed int
}

func (r *run) note(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

// leaveOut notes a fault of the old data, and passes on any other error.
func (r *run) leaveOut(what string, err error) error {
	if err == nil || fault.CodeOf(err) == fault.Internal {
		return err
	}
	r.failed++
	r.note("Not taken: %s: %v", what, err)
	return nil
}

func (r *run) takeAll(ctx context.Context, from old, tasks []task) error {
	if err := r.tx.Lock(ctx, "import"); err != nil {
		return err
	}
	for _, u := range from.users {
		if err := r.leaveOut(fmt.Sprintf("the user %.70q", u.Name), r.takeUser(ctx, u)); err != nil {
			return err
		}
	}
	for _, t := range tasks {
		from.lastID = max(from.lastID, t.ID)
		if err := r.leaveOut(fmt.Sprintf("task %d, %.70q", t.ID, t.Name), r.takeTask(ctx, t)); err != nil {
			return err
		}
	}
	if r.users+r.tasks > 0 {
		entry := auth.Caller{Via: auth.ViaCommandLine}.Did("import from Real-time OSM", auth.Done)
		entry.Details = r.counts()
		if _, err := auth.AddEntry(ctx, r.tx, entry); err != nil {
			return err
		}
	}
	if r.dryRun { // Postgres does not take a counter back
		return nil
	}
	return r.tx.RaiseCounter(ctx, "tasks", "id", from.lastID) // so that no old URL comes to mean another area
}

// takenBefore returns the id that an earlier import gave to something, or 0.
func (r *run) takenBefore(ctx context.Context, origin string) (int64, error) {
	return db.One[int64](ctx, r.tx, `SELECT COALESCE(MAX(id), 0) FROM imports WHERE origin = $1`, db.Text(origin))
}

func (r *run) remember(ctx context.Context, origin string, id int64) error {
	_, err := r.tx.Exec(ctx, `INSERT INTO imports (origin, id) VALUES ($1, $2)`, db.Text(origin), id)
	return err
}

func (r *run) takeUser(ctx context.Context, u oldUser) (err error) {
	origin := "user " + u.Name
	if r.owners[u.Name], err = r.takenBefore(ctx, origin); err != nil {
		return err
	} else if r.owners[u.Name] != 0 {
		r.before++
		return r.takeKey(ctx, u)
	} else if u.Approved != "1" {
		r.note("Passed over: the user %.70q, who was never approved", u.Name)
		return nil
	}
	user := auth.User{Name: strings.TrimSpace(u.Name), Email: strings.TrimSpace(u.Email), Role: auth.RoleUser, Budget: auth.NoBudget}
	if user.Created, _ = parseTime(u.Joined); u.Role == string(auth.RoleAdmin) { // without a date, they join now
		user.Role = auth.RoleAdmin
	}
	id, err := auth.InsertUser(ctx, r.tx, user)
	if r.refused[u.Name] = err != nil; err != nil {
		return err
	}
	r.owners[u.Name], r.users = id, r.users+1
	return cmp.Or(r.remember(ctx, origin, id), r.takeKey(ctx, u))
}

func (r *run) takeKey(ctx context.Context, u oldUser) error {
	origin, key := "key of "+u.Name, strings.TrimSpace(u.Key)
	if id, err := r.takenBefore(ctx, origin); id != 0 || err != nil {
		return err
	} else if key == defaultKey || key == "" {
		r.note("Passed over: the key of %.70q, which is empty or the default that everyone knows", u.Name)
		return nil
	}
	owner, err := r.ownerNamed(ctx, u.Name)
	if owner == 0 {
		return err
	}
	id, err := auth.InsertKey(ctx, r.tx, owner, key, auth.Key{Label: "From Real-time OSM"})
	if err != nil {
		return r.leaveOut(fmt.Sprintf("the key of %.70q", u.Name), err)
	}
	return r.remember(ctx, origin, id)
}

// ownerNamed returns 0 for a user who was not taken, or has been deleted since.
func (r *run) ownerNamed(ctx context.Context, name string) (int64, error) {
	return db.One[int64](ctx, r.tx, `SELECT COALESCE(MAX(id), 0) FROM users WHERE id = $1`, r.owners[name])
}

func (r *run) takeTask(ctx context.Context, t task) error {
	origin := fmt.Sprint("task ", t.ID, " ", t.Name)
	if id, err := r.takenBefore(ctx, origin); id != 0 || err != nil {
		r.before++
		return err
	} else if r.refused[t.Author] {
		return fault.New(fault.Conflict, "its owner could not be taken")
	}
	expires, err := parseTime(t.Expires)
	if err == nil && !expires.IsZero() && expires.Before(time.Now()) {
		r.note("Passed over: task %d, %.70q, which has expired", t.ID, t.Name)
		return nil
	} else if err = cmp.Or(t.err, err); err != nil {
		return fault.New(fault.Invalid, "%w", err)
	}
	owner, err := r.ownerNamed(ctx, t.Author)
	if err != nil {
		return err
	}
	added, _ := parseTime(t.Added) // without a date, it is added now
	interval, understood := intervalOf(t.Interval)
	err = extract.Import(ctx, r.tx, t.ID, added, extract.Request{Name: &t.Name, Coverage: &t.coverage, Expires: &expires, Interval: &interval, Owner: &owner})
	if err != nil {
		return err
	}
	if r.tasks++; !understood {
		r.note("Task %d is updated every %.0f seconds, since %.40q is no interval", t.ID, interval.Seconds(), t.Interval)
	}
	if owner == 0 && t.Author != "" {
		r.note("Task %d has no owner, since the user %.70q is not here", t.ID, t.Author)
	}
	return r.remember(ctx, origin, t.ID)
}

func intervalOf(text string) (interval time.Duration, understood bool) {
	seconds, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(seconds >= 1 && seconds <= extract.MaxInterval.Seconds()) {
		return defaultInterval, text == ""
	}
	return time.Duration(seconds) * time.Second, true
}

func (r *run) counts() string {
	return english.Plural(r.tasks, "task", "") + " and " + english.Plural(r.users, "user", "")
}

func (r *run) report(to io.Writer) error {
	verb := "Took"
	if r.dryRun {
		verb = "Would take"
	}
	r.note("%s %s; %d were taken before. Files are cut afresh, and the times of past runs stay behind.", verb, r.counts(), r.before)
	if _, err := fmt.Fprintln(to, strings.Join(r.lines, "\n")); err != nil || r.failed == 0 {
		return err
	}
	return fmt.Errorf("%d could not be taken; mend the causes above, and run this again", r.failed)
}
