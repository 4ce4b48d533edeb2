package db

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"freshet/core/disk"
	"freshet/core/fault"
)

const (
	// A killed process keeps its locks for a moment, so a restart waits.
	lockWait  = 2 * time.Second
	lockRetry = 25 * time.Millisecond

	seatsFolder = "nodes"
)

// Seat is a process's place in the data folder: the first that was free. To hold
// one proves that whoever held it before is dead.
type Seat struct {
	Number int
	ID     string // lower-case letters and digits; unlike the number, unique to its data folder

	dataDir string
}

// Seat returns the one that this process holds.
func (d *DB) Seat() Seat { return d.seat }

// Folder returns the seat's own, relative to the data folder.
func (s Seat) Folder() string { return filepath.Join(seatsFolder, strconv.Itoa(s.Number)) }

func (s Seat) path(name string) string { return filepath.Join(s.dataDir, s.Folder(), name) }

// Tag names this seat's temporary files for a piece of work.
func (s Seat) Tag(work string) string { return strconv.Itoa(s.Number) + "-" + work }

// Tags returns the Tag of every seat that has been taken.
func (s Seat) Tags(work string) (all []string) {
	seats, _ := os.ReadDir(filepath.Join(s.dataDir, seatsFolder)) // at worst a file stays behind
	for _, seat := range seats {
		all = append(all, seat.Name()+"-"+work)
	}
	return all
}

// Sees reports whether another seat is in the same data folder.
func (s Seat) Sees(other Seat) bool {
	other.dataDir = s.dataDir
	id, _ := os.ReadFile(other.path("id")) // then it is not
	return string(id) == other.ID
}

func (d *DB) takeSeat(ctx context.Context, dataDir string, shared bool) error {
	if err := d.lockFolder(ctx, dataDir, shared); err != nil {
		return err
	}
	for d.seat = (Seat{Number: 1, dataDir: dataDir}); ; d.seat.Number++ {
		if err := disk.MakeDir(d.seat.path("")); err != nil {
			return err
		}
		lock := flock.New(d.seat.path("lock"))
		if free, err := lock.TryLock(); err != nil {
			return fmt.Errorf("lock %s: %w", lock.Path(), err)
		} else if free {
			d.locks = append(d.locks, lock)
			return errors.Join(disk.RemoveDrafts(d.seat.path("")), d.seat.identify())
		}
	}
}

func (s *Seat) identify() error {
	if id, _ := os.ReadFile(s.path("id")); len(id) > 0 {
		s.ID = string(id)
		return nil
	}
	s.ID = strings.ToLower(rand.Text()[:12])
	return disk.Write(s.path("id"), func(file *os.File) error {
		_, err := file.WriteString(s.ID)
		return err
	})
}

func (d *DB) lockFolder(ctx context.Context, dir string, shared bool) error {
	lock := flock.New(filepath.Join(dir, "freshet.lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	try := lock.TryLockContext
	if d.locks = append(d.locks, lock); shared {
		try = lock.TryRLockContext
	}
	brief, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	switch locked, err := try(brief, lockRetry); {
	case locked || ctx.Err() != nil:
		return ctx.Err()
	case brief.Err() == nil:
		return fmt.Errorf("lock the data folder %s: %w", dir, err)
	}
	return fault.New(fault.Conflict, "another Freshet process is using the data folder %s; stop it first, or put both on Postgres", dir)
}

// Exclusively runs work while no other process does so: for what nodes that start
// together must not do at once.
func (d *DB) Exclusively(ctx context.Context, work func() error) error {
	if !d.postgres {
		return work()
	}
	return d.spare.Tx(ctx, func(tx *Tx) error {
		if err := tx.Lock(ctx, "start"); err != nil {
			return err
		}
		return work()
	})
}
