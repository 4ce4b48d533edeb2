package standin

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"freshet/core/catalyst"
)

// CatalystPath is where a Catalyst serves: its URL is an origin plus this.
const CatalystPath = "/content"

const firstSnapshotTime = 1_577_836_800_000

// Catalyst plays a Decentraland content server, with the real one's faults.
// Its /snapshots answers 503 until Snapshot is first called.
type Catalyst struct {
	catalystFaults

	mu        sync.Mutex
	files     map[string]func() []byte
	snapshots []*listedSnapshot
	changes   []change // by local time, then by lower-case id
	latest    int64    // the local time of the last Deploy
	denied    map[string]bool
	pageSize  int
	gzip      bool
}

type listedSnapshot struct {
	Hash  string `json:"hash"`
	Range struct {
		Start int64 `json:"initTimestamp"`
		End   int64 `json:"endTimestamp"`
	} `json:"timeRange"`
	Replaced  []string `json:"replacedSnapshotHashes"`
	Entities  int      `json:"numberOfEntities"`
	Generated int64    `json:"generationTimestamp"`
}

// NewCatalyst returns one with no entities.
func NewCatalyst() *Catalyst {
	return &Catalyst{files: map[string]func() []byte{}, denied: map[string]bool{}, pageSize: 500, catalystFaults: catalystFaults{requests: map[string]int{}}}
}

// Deploy announces entities in the pointer changes, all at the present time.
func (c *Catalyst) Deploy(entities ...*Entity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = max(c.latest+1, time.Now().UnixMilli())
	c.deploy(c.latest, entities)
}

// DeployAt announces entities with a given local time. One in the past plays a
// slow deployment, which becomes visible after later ones.
func (c *Catalyst) DeployAt(localTime int64, entities ...*Entity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deploy(localTime, entities)
}

// DeployRow puts any JSON among the pointer changes, sorted by the given key.
func (c *Catalyst) DeployRow(localTime int64, id, row string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes = append(c.changes, change{localTime: localTime, entity: &Entity{ID: id}, row: row})
	slices.SortStableFunc(c.changes, byLocalTime)
}

func (c *Catalyst) deploy(localTime int64, entities []*Entity) {
	c.hold(entities)
	for _, entity := range entities {
		c.changes = append(c.changes, change{number: len(c.changes) + 1, localTime: localTime, entity: entity})
	}
	slices.SortFunc(c.changes, byLocalTime)
}

// Hold serves the files of entities without announcing them.
func (c *Catalyst) Hold(entities ...*Entity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hold(entities)
}

func (c *Catalyst) hold(entities []*Entity) {
	for _, entity := range entities {
		c.files[entity.ID] = func() []byte { return entity.File() }
		for i, hash := range entity.Content[:entity.made] {
			c.files[hash] = func() []byte { return entity.content(i) }
		}
	}
}

// HoldFile serves content under a hash, whether or not it is the right one.
func (c *Catalyst) HoldFile(hash string, content []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files[hash] = func() []byte { return content }
}

// Forget removes files, which then answer 404.
func (c *Catalyst) Forget(hashes ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, hash := range hashes {
		delete(c.files, hash)
	}
}

// Deny puts entities on the deny list. Their rows still use up room in a page.
func (c *Catalyst) Deny(entities ...*Entity) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entity := range entities {
		c.denied[entity.ID] = true
	}
}

// Snapshot lists one more snapshot, which may be empty, and returns its hash.
// Its range ends with its newest entity.
func (c *Catalyst) Snapshot(entities ...*Entity) string { return c.ReplaceSnapshot("", entities...) }

// ReplaceSnapshot lists a snapshot in place of another, whose file is deleted.
func (c *Catalyst) ReplaceSnapshot(old string, entities ...*Entity) string {
	entities = slices.SortedStableFunc(slices.Values(entities), func(a, b *Entity) int { return cmp.Compare(a.Time, b.Time) })
	file := func() []byte {
		text := []byte("### Decentraland json snapshot\n")
		for _, entity := range entities {
			text = entity.appendLine(text)
		}
		return text
	}
	return c.list(old, file, entities)
}

// SnapshotOfText lists a snapshot with any text, and serves the entities' files.
func (c *Catalyst) SnapshotOfText(text string, entities ...*Entity) string {
	return c.list("", func() []byte { return []byte(text) }, entities)
}

// SnapshotLine returns the entity's line in a snapshot file, with its line end.
func (e Entity) SnapshotLine() string { return string(e.appendLine(nil)) }

func (c *Catalyst) list(old string, file func() []byte, entities []*Entity) string {
	hash := catalyst.Hash(file())
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := c.rangeOf(old)
	listed.Hash, listed.Entities, listed.Generated = hash, len(entities), time.Now().UnixMilli()
	for _, entity := range entities {
		listed.Range.End = max(listed.Range.End, entity.Time)
	}
	c.hold(entities)
	c.files[hash] = file
	return hash
}

// rangeOf returns the entry of a snapshot that is being replaced, or a new one.
func (c *Catalyst) rangeOf(old string) *listedSnapshot {
	end := int64(firstSnapshotTime)
	for _, listed := range c.snapshots {
		if end = listed.Range.End; listed.Hash == old {
			delete(c.files, old)
			listed.Replaced = []string{old}
			return listed
		}
	}
	listed := &listedSnapshot{Replaced: []string{}}
	listed.Range.Start, listed.Range.End = end, end
	c.snapshots = append(c.snapshots, listed)
	return listed
}

// SetPageSize lowers the most rows in a page of pointer changes from 500.
func (c *Catalyst) SetPageSize(rows int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pageSize = rows
}

// SetGzip sends files compressed, whatever a request accepts.
func (c *Catalyst) SetGzip(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gzip = on
}
