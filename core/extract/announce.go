package extract

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/jobs"
	"freshet/core/outbox"
	"freshet/core/store"
)

// Changed is the event of a new version.
const Changed = "extract.changed"

const announceRetry = 3 * time.Second

// scheduleAnnouncers gives each store a loop of its own, so that one that is down
// holds up no other.
func (s *Service) scheduleAnnouncers(runner *jobs.Runner) {
	names := s.StoreNames()
	if s.cfg.Outbox.Wants(Changed) {
		names = append(names, "")
	}
	s.announcers = map[string]*jobs.Tick{}
	for _, name := range names {
		s.announcers[name] = runner.OnLeader("announce extracts "+name, announceRetry, func(ctx context.Context) error { return s.announceAll(ctx, name) })
	}
}

// StoreNames returns the stores that an extract may be copied to.
func (s *Service) StoreNames() []string { return slices.Sorted(maps.Keys(s.cfg.Stores)) }

func (s *Service) parseStore(name string) (string, error) {
	if name = strings.ToLower(name); name != "" && s.cfg.Stores[name] == nil {
		return "", fault.Field("store", "there is no store %.40q; the stores are %s", name, strings.Join(s.StoreNames(), ", "))
	}
	return name, nil
}

func (s *Service) wakeAnnouncer(store string) {
	if tick := s.announcers[store]; tick != nil {
		tick.Wake()
	}
}

// announceAll takes only the newest version of each extract, so those that pile
// up behind an outage collapse.
func (s *Service) announceAll(ctx context.Context, store string) (trouble error) {
	ids, err := db.All[int64](ctx, s.db, `SELECT id FROM tasks WHERE store = $1 AND announced < version ORDER BY id`, store)
	for _, id := range ids {
		if err := s.announce(ctx, id, store); fault.CodeOf(err) != fault.NotFound {
			trouble = cmp.Or(trouble, err)
		}
	}
	return cmp.Or(err, trouble)
}

func (s *Service) announce(ctx context.Context, id int64, store string) error {
	e, err := s.Get(ctx, id)
	if err != nil || e.Store != store || !e.HasFile() {
		return err
	}
	if store != "" {
		defer s.confessLateCopy(e)
		if err := s.export(ctx, e); err != nil {
			return s.noteStoreError(ctx, e, err)
		}
	}
	message, err := s.changeMessage(e)
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(tx *db.Tx) error {
		owed, err := tx.Exec(ctx, `UPDATE tasks SET announced = $3, store_error = '' WHERE id = $1 AND store = $2 AND announced < $3`, id, store, e.Current.Number)
		if err != nil || owed == 0 {
			return err
		}
		return s.cfg.Outbox.Announce(ctx, tx, message)
	})
}

// confessLateCopy has the newest version copied again if this node, waking from a
// freeze, may have put an older one over it. That is the one write a stale node must make.
func (s *Service) confessLateCopy(e Extract) {
	ctx, cancel := context.WithTimeout(context.Background(), announceRetry)
	defer cancel()
	if _, err := s.db.Exec(ctx, `UPDATE tasks SET announced = $2 WHERE id = $1 AND announced > $2`, e.ID, e.Current.Number); err != nil {
		s.log.Warn("a store's copy could not be checked for being the newest", "task", e.ID, "error", err)
	}
}

func (s *Service) noteStoreError(ctx context.Context, e Extract, trouble error) error {
	message := s.describe(trouble)
	if ctx.Err() != nil || message == e.StoreError || fault.CodeOf(trouble) == fault.NotFound {
		return nil
	}
	s.log.Warn("a version could not be copied to its store", "task", e.ID, "store", e.Store, "error", trouble)
	_, err := s.db.Exec(ctx, `UPDATE tasks SET store_error = $3 WHERE id = $1 AND store = $2`, e.ID, e.Store, message)
	return err
}

// export replaces the store's copy, which has the name of the permanent URL.
func (s *Service) export(ctx context.Context, e Extract) error {
	file, err := s.Open(ctx, e.ID, e.Current.Number)
	if err != nil {
		return err
	}
	defer file.Close()
	to, name, work := s.cfg.Stores[e.Store], path.Base(e.URL), fmt.Sprint("extract-", e.ID)
	for _, tag := range s.runner.Node.Dir.Tags(work) {
		_ = to.Discard(ctx, tag, []string{name}) // needs rights that the copy does not
	}
	batch, err := to.Begin(ctx, s.runner.Node.Dir.Tag(work))
	if err != nil {
		return err
	}
	defer batch.Close()
	if err := batch.Put(ctx, name, file, store.Info{Size: file.Version.Size}); err != nil {
		return err
	}
	return batch.Commit(ctx)[name]
}

func (s *Service) changeMessage(e Extract) (outbox.Message, error) {
	v := e.Current
	id := strings.TrimSuffix(fmt.Sprintf("extract-%d-%s-%s", e.ID, v.name, e.Store), "-")
	fields := map[string]any{
		"event": Changed, "id": id, "taskID": e.ID, "name": e.Name, "version": v.Number, "size": v.Size,
		"URL": e.URL, "versionURL": e.VersionURL(v), "replicationURL": e.FeedURL, "sequence": v.Sequence, "dataTimestamp": v.DataTime,
		"created": v.Created, "modified": v.Modified, "deleted": v.Deleted,
	}
	if e.Store != "" {
		fields["store"], fields["path"], fields["location"] = e.Store, path.Base(e.URL), s.cfg.Stores[e.Store].URL(path.Base(e.URL))
	}
	body, err := json.Marshal(fields)
	return outbox.Message{
		Event: Changed, Subject: strconv.FormatInt(e.ID, 10), ID: id, Body: body, Collapse: true,
		Attributes: map[string]string{"event": Changed, "name": e.Name},
	}, err
}
