package outbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/jobs"
)

const (
	// No configured destination has a slash in its name.
	webhookPrefix = "webhook/"

	maxWebhooks, maxWebhookURL = 5, 2000 // of a task, and in bytes
)

func webhookName(id int64) string    { return fmt.Sprint(webhookPrefix, id) }
func isWebhookName(name string) bool { return strings.HasPrefix(name, webhookPrefix) }

// Webhook hears of the versions of one task.
type Webhook struct {
	ID          int64
	URL, Secret string
	MayBeInside bool // whoever added it may have webhooks at internal addresses
}

// mayBeInside is a condition on a user's id, which is NULL for the admin token. It is
// read at each delivery, so that taking the right away counts for existing webhooks.
func mayBeInside(user string) string {
	return `(` + user + ` IS NULL OR EXISTS (SELECT 1 FROM users WHERE users.id = ` + user + ` AND (internal_webhooks OR role = 'admin')))`
}

// WebhookStatus is how one stands. It holds no secret.
type WebhookStatus struct {
	ID       int64
	Target   string // its URL's scheme and host
	Waiting  int64
	Error    string
	LastSent time.Time
}

// Webhooks are the destinations that users add to their tasks. Their faults are their
// owners' to mend, so Statuses leaves them out.
type Webhooks struct {
	cfg  Config
	db   *db.DB
	log  *slog.Logger
	tick *jobs.Tick

	senders map[Webhook]*webhookSender // only the tick uses it
}

// webhookSender runs apart from the others, so that a receiver that never answers holds up only itself.
type webhookSender struct {
	*sender
	running atomic.Bool
}

// Add gives a task a webhook with a new secret. The user is 0 for the admin token.
func (w *Webhooks) Add(ctx context.Context, taskID, userID int64, address string) (hook Webhook, err error) {
	target := webURL(address)
	if target == nil || len(address) > maxWebhookURL || db.Text(address) != address {
		return hook, fault.Field("url", "must be an http:// or https:// URL of up to %d bytes", maxWebhookURL)
	}
	hook = Webhook{URL: address, Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	err = Transact(ctx, w.db, func(tx *db.Tx) error {
		user := sql.NullInt64{Int64: userID, Valid: userID != 0}
		row, err := db.One[struct {
			Count       int
			MayBeInside bool
		}](ctx, tx, `SELECT count(*) AS count, `+mayBeInside(`CAST($2 AS BIGINT)`)+` AS may_be_inside FROM webhooks WHERE task_id = $1`, taskID, user)
		switch {
		case err != nil:
		case row.Count >= maxWebhooks:
			err = fault.New(fault.Forbidden, "the task has %d webhooks, which is the limit", maxWebhooks)
		case !row.MayBeInside && isPlainlyInternal(target.Hostname()):
			err = fault.New(fault.Forbidden, "this webhook is refused: %w", errInternal)
		default:
			hook.ID, err = db.One[int64](ctx, tx, `INSERT INTO webhooks (task_id, user_id, url, secret) VALUES ($1, $2, $3, $4) RETURNING id`, taskID, user, hook.URL, hook.Secret)
		}
		return err
	})
	return hook, err
}

// Scope is the webhooks of a task: all, or unless AddedBy is 0, those of one user.
type Scope struct{ TaskID, AddedBy int64 }

const inScope = `task_id = $1 AND (user_id = $2 OR $2 = 0)`

// Remove takes a webhook from a task. Its unsent messages go soon after.
func (w *Webhooks) Remove(ctx context.Context, in Scope, id int64) error {
	rows, err := w.db.Exec(ctx, `DELETE FROM webhooks WHERE `+inScope+` AND id = $3`, in.TaskID, in.AddedBy, id)
	if rows == 0 && err == nil {
		err = fault.New(fault.NotFound, "task %d has no webhook with id %d", in.TaskID, id)
	}
	return err
}

const joinsWebhook = `d.name = '` + webhookPrefix + `' || w.id`

// List returns them oldest first.
func (w *Webhooks) List(ctx context.Context, in Scope) ([]WebhookStatus, error) {
	all, err := db.All[WebhookStatus](ctx, w.db, `SELECT w.id, w.url AS target, COALESCE(d.waiting, 0) AS waiting, d.last_sent_at AS last_sent,
			COALESCE(NULLIF(d.error, ''), (SELECT MAX(error) FROM outbox_deliveries WHERE destination = d.name AND state = 'parked' AND sent_at IS NULL), '') AS error
		FROM webhooks w LEFT JOIN outbox_destinations d ON `+joinsWebhook+` WHERE `+inScope+` ORDER BY w.id`, in.TaskID, in.AddedBy)
	for i := range all {
		all[i].Target = origin(all[i].Target)
	}
	return all, err
}

// deliver starts the sender of each webhook that has messages, and forgets the others.
func (w *Webhooks) deliver(ctx context.Context) error {
	due, err := db.All[Webhook](ctx, w.db, `SELECT w.id, w.url, w.secret, `+mayBeInside("w.user_id")+` AS may_be_inside
		FROM webhooks w JOIN outbox_destinations d ON `+joinsWebhook+` WHERE d.waiting > 0`)
	if err != nil {
		return err
	}
	for hook, s := range w.senders {
		if !slices.Contains(due, hook) && !s.running.Load() {
			delete(w.senders, hook)
		}
	}
	for _, hook := range due {
		if s := w.senderOf(hook); s.running.CompareAndSwap(false, true) {
			go s.runOnce(ctx)
		}
	}
	return w.dropRemoved(ctx)
}

func (w *Webhooks) senderOf(hook Webhook) *webhookSender {
	if w.senders[hook] == nil {
		to := Destination{Name: webhookName(hook.ID), Webhook: hook.URL, Secret: hook.Secret, publicOnly: !hook.MayBeInside}
		s := newSender(to, w.cfg, w.db, w.log)
		s.tick = w.tick
		w.senders[hook] = &webhookSender{sender: s}
	}
	return w.senders[hook]
}

func (s *webhookSender) runOnce(ctx context.Context) {
	defer s.running.Store(false)
	if err := fault.Guard(func() error { return s.run(ctx) })(); err != nil && ctx.Err() == nil {
		s.log.Error("a webhook's messages could not be sent", "error", err)
	}
}

// dropRemoved clears up after the webhooks that have gone, alone or with their task or user.
func (w *Webhooks) dropRemoved(ctx context.Context) error {
	names, err := db.All[string](ctx, w.db, `SELECT name FROM outbox_destinations WHERE name LIKE $1 EXCEPT SELECT '`+webhookPrefix+`' || id FROM webhooks`, webhookPrefix+"%")
	for _, name := range names {
		err = cmp.Or(err, Transact(ctx, w.db, func(tx *db.Tx) error {
			if _, err := dropUnsent(ctx, tx, counterChanges{}, `destination = $1 AND sent_at IS NULL`, name); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, `DELETE FROM outbox_destinations WHERE name = $1`, name)
			return err
		}))
	}
	return err
}
