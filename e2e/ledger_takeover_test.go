package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"freshet/core/db/dbtest"
)

func TestLedgerTakesOverUpstreamsStorage(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"folder", "bucket"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			l, all := newLedger(t, 1), scenes(6)
			marked, listed, polled, packed, fresh := all[0], all[1], all[2], all[3], all[4:]
			if kind == "bucket" {
				b := newBucket(t)
				l.useBucket(b, b.url())
				l.settings = append(l.settings, "FRESHET_STORES=", "FRESHET_LEDGER_STORE=", "BUCKET="+b.name, "AWS_ENDPOINT_URL="+b.Endpoint)
				l.store.write(packed.ID, packed.File())
			} else {
				folder := contentFolder{t, filepath.Join(t.TempDir(), "content")}
				l.store, l.settings = folder, append(l.settings, "FRESHET_STORES=old="+folderURL(folder.dir), "FRESHET_LEDGER_STORE=old")
				tree{folder.place(packed.ID) + ".gzip": "not read"}.write(t, folder.dir)
			}
			done := l.catalyst.Snapshot(marked)
			l.store.write("stored-snapshot-"+done, nil)
			l.store.write(listed.ID, listed.File())
			l.store.write(polled.ID, polled.File())
			l.catalyst.Snapshot(listed, packed, fresh[0])
			l.catalyst.Deploy(polled, fresh[1])
			l.run()
			l.mustPublish(fresh...)
			l.mustNotHaveFetched(done, marked.ID, listed.ID, polled.ID, packed.ID)
		})
	}
}

func (l *ledger) mustNotHaveFetched(hashes ...string) {
	l.tb.Helper()
	for i, hash := range hashes {
		if l.catalyst.Requests(hash) > 0 {
			l.tb.Errorf("file %d, %s, was downloaded", i, hash)
		}
	}
}

const upstreamsTables = `
	CREATE TABLE pgmigrations (id serial PRIMARY KEY, name varchar(255) NOT NULL, run_on timestamp NOT NULL);
	CREATE TABLE processed_snapshots (snapshot_hash text PRIMARY KEY, created_at timestamptz NOT NULL DEFAULT now());
	CREATE TABLE processed_entities (
		entity_id text PRIMARY KEY, entity_type text NOT NULL, entity_timestamp bigint NOT NULL,
		published_at timestamptz, created_at timestamptz NOT NULL DEFAULT now())`

func TestLedgerTakesOverUpstreamsTables(t *testing.T) {
	t.Parallel()
	l, all, databaseURL := newLedger(t, 1), scenes(5), dbtest.PostgresURL(t)
	marked, published, stranded, historic, fresh := all[0], all[1], all[2], all[3], all[4]
	done := l.catalyst.Snapshot(marked)
	l.catalyst.Snapshot(published, historic, fresh)
	l.store.write(stranded.ID, stranded.File()) // its row decides, not this
	l.store.write(historic.ID, historic.File())

	conn, err := pgx.Connect(t.Context(), databaseURL)
	check(t, err)
	for _, statement := range []string{
		upstreamsTables,
		`INSERT INTO processed_snapshots VALUES ('` + done + `')`,
		`INSERT INTO processed_entities VALUES ('` + published.ID + `', 'scene', 1, now()), ('` + stranded.ID + `', 'scene', 2, NULL)`,
	} {
		_, err := conn.Exec(t.Context(), statement)
		check(t, err)
	}
	check(t, conn.Close(t.Context()))

	l.run("PG_COMPONENT_PSQL_CONNECTION_STRING=" + databaseURL)
	l.awaitRow(fresh.ID, "published", "")
	l.restart()
	l.awaitTally(tally{Total: 3, Published: 2, Stranded: 1, Parked: 1})
	l.awaitRow(stranded.ID, "parked", "lists it again")
	l.mustPost(http.StatusConflict, "/api/deployments/"+stranded.ID+"/replay", nil)
	l.mustHaveHeard(fresh)

	l.catalyst.Deploy(published, stranded)
	l.awaitTally(allPublished(3))
	l.mustHaveHeard(fresh, stranded)
	l.mustNotHaveFetched(done, marked.ID, published.ID, historic.ID)
}
