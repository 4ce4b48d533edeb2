package filesync

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"freshet/core/db"
	"freshet/core/fault"
	"freshet/core/store"
)

// Limits on what a request may ask for.
const (
	MaxBatchSize   = 10_000
	MaxConcurrency = 100

	maxPath = 4096
)

// Request asks for a copy. Zero values stand for the defaults.
type Request struct {
	Source, ModelType, Path      string
	Destination, DestinationPath string
	Paths                        []string // only these files
	Include, Exclude             []string
	BatchSize, MaxConcurrency    int
	DryRun                       bool
}

// order is what planning needs beyond the job's row. It is stored as JSON.
type order struct {
	Paths     []string `json:"paths,omitempty"`
	Include   []string `json:"include,omitempty"`
	Exclude   []string `json:"exclude,omitempty"`
	Blacklist []string `json:"blacklist,omitempty"`
	Tileset   string   `json:"tileset,omitempty"`

	Product  Product         `json:"product,omitzero"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// Start records a job. It touches neither store.
func (s *Service) Start(ctx context.Context, r Request) (Job, error) {
	j, o, err := s.prepare(r)
	if err != nil {
		return Job{}, err
	}
	if j.external {
		if err := s.fitManager(&j, &o); err != nil {
			return Job{}, err
		}
	}
	return s.record(ctx, j, o)
}

func (s *Service) prepare(r Request) (j Job, o order, err error) {
	j = Job{
		ID: uuid.NewString(), Status: Pending, stage: listing, DryRun: r.DryRun, external: s.manager != nil && !r.DryRun,
		Destination: cmp.Or(strings.ToLower(r.Destination), s.cfg.Destination),
		BatchSize:   cmp.Or(r.BatchSize, s.cfg.BatchSize), MaxConcurrency: cmp.Or(r.MaxConcurrency, s.cfg.MaxConcurrency),
	}
	if r.Path == "" && len(r.Paths) == 0 {
		return j, o, fault.Field("path", "is required; . stands for the whole store")
	}
	var errs [6]error
	j.Source, errs[0] = s.sourceOf(r.Source, r.ModelType)
	j.Path, errs[1] = parsePath("path", r.Path)
	j.DestinationPath, errs[2] = parsePath("destinationPath", cmp.Or(r.DestinationPath, j.Path))
	o.Paths, errs[3] = parsePaths(r.Paths)
	o.Include, errs[4] = parsePatterns("include", r.Include)
	o.Exclude, errs[5] = parsePatterns("exclude", r.Exclude)
	if o.Paths == nil {
		o.Tileset = "tileset.json"
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return j, o, err
	}
	return j, o, s.checkEnds(j, store.Store.URL)
}

// parsePath returns "" for the top of a store.
func parsePath(field, text string) (string, error) {
	if len(text) > maxPath || !utf8.ValidString(text) {
		return "", fault.Field(field, "must be UTF-8 text of at most %d bytes", maxPath)
	}
	if text == "" || text == "." || text == "./" {
		return "", nil
	}
	path := strings.TrimRight(strings.TrimPrefix(text, "./"), "/")
	if store.CheckPath(path) != nil {
		return "", fault.Field(field, "must be a path inside the store, with no leading slash and no empty, . or .. part; %.100q is not", text)
	}
	return path, nil
}

func parsePaths(texts []string) (paths []string, err error) {
	for _, text := range texts {
		path, err := parsePath("paths", text)
		if err != nil || path == "" {
			return nil, cmp.Or(err, fault.Field("paths", "%q names no file", text))
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// checkEnds refuses a job that would write over its own source, or where it may
// not. A request goes by URLs, so as never to wait on a store; planning follows links.
func (s *Service) checkEnds(j Job, locate func(store.Store, string) string) error {
	from, to, err := s.ends(j)
	if err != nil || j.external {
		return err
	}
	target := locate(to, j.DestinationPath)
	if from != nil && store.Overlap(locate(from, j.Path), target) {
		return fault.Field("destinationPath", "%s overlaps the source", target)
	}
	if s.cfg.Ledger != nil && store.Overlap(locate(s.cfg.Ledger, ""), target) {
		return fault.Field("destination", "%s overlaps the ledger's store, where a file with no row would count as processed", target)
	}
	return nil
}

// record adds the job and its planning, unless its model or product is busy.
func (s *Service) record(ctx context.Context, j Job, o order) (recorded Job, err error) {
	body, err := json.Marshal(o)
	if err != nil {
		return Job{}, err
	}
	err = s.db.Tx(ctx, func(tx *db.Tx) error {
		recorded, err = db.OneFunc(ctx, tx, scanJob, `
			INSERT INTO syncs (id, deletion, source, path, destination, destination_path, batch_size, max_concurrency, dry_run,
				model, product, external, status, stage, batches, created_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
			ON CONFLICT DO NOTHING RETURNING `+jobColumns,
			j.ID, j.Deletion, j.Source, j.Path, j.Destination, j.DestinationPath, j.BatchSize, j.MaxConcurrency, j.DryRun,
			j.model, j.product, j.external, j.Status, j.stage, j.Batches.Total, time.Now())
		if errors.Is(err, sql.ErrNoRows) {
			return cmp.Or(checkRivals(ctx, tx, j), modelBusy(j))
		} else if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `INSERT INTO sync_orders (sync, body) VALUES ($1, $2)`, recorded.number, string(body)); err != nil {
			return err
		}
		return s.plans.Enqueue(ctx, tx, ref{recorded.number})
	})
	return recorded, err
}

func (s *Service) orderOf(ctx context.Context, j Job) (o order, err error) {
	body, err := db.One[[]byte](ctx, s.db, `SELECT body FROM sync_orders WHERE sync = $1`, j.number)
	if err != nil {
		return o, err
	}
	return o, json.Unmarshal(body, &o)
}
