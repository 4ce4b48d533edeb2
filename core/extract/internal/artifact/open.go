package artifact

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"freshet/core/db"
	"freshet/core/fault"
)

// Open opens the file of a version, or with number 0 of the current one.
func (s *Store) Open(ctx context.Context, id, number int64) (*File, error) {
	file, exact, err := s.openObjects(ctx, id, number)
	if err == nil && !exact {
		return nil, errors.Join(file.Close(), fault.New(fault.NotFound,
			"version %d of task %d was compressed by another build of Freshet; ?at= still gives its objects", number, id))
	}
	return file, err
}

// OpenAt opens the objects of the version that was current with the data of a moment.
func (s *Store) OpenAt(ctx context.Context, id int64, moment time.Time) (*File, error) {
	v, err := s.Find(ctx, id, 0, moment)
	if err != nil {
		return nil, err
	}
	return s.OpenObjects(ctx, id, v.Number)
}

// OpenObjects is Open for a reader that does not need the very bytes that were published.
func (s *Store) OpenObjects(ctx context.Context, id, number int64) (*File, error) {
	file, _, err := s.openObjects(ctx, id, number)
	return file, err
}

// Find returns the version of a moment, or else the one with a number, or else the current
// one. It fails if that version's file is no longer kept.
func (s *Store) Find(ctx context.Context, id, number int64, moment time.Time) (Version, error) {
	if moment.IsZero() {
		v, err := s.Version(ctx, id, number)
		if err == nil && !v.HasFile {
			err = notKept(id, v)
		}
		return v, err
	}
	found, err := db.All[Version](ctx, s.db, selectVersions+` AND v.data_time <= $2 ORDER BY v.data_time DESC, v.number DESC LIMIT 1`, id, moment)
	if err != nil {
		return Version{}, err
	} else if len(found) == 0 || !found[0].HasFile {
		oldest, err := s.OldestMoment(ctx, id)
		return Version{}, cmp.Or(err, fault.New(fault.NotFound, "the data of task %d is kept from %s on", id, oldest.Format(time.RFC3339)))
	}
	return found[0], nil
}

func notKept(id int64, v Version) error {
	return fault.New(fault.NotFound, "the file of version %d of task %d is no longer kept", v.Number, id)
}

// OldestMoment returns the earliest time that OpenAt takes.
func (s *Store) OldestMoment(ctx context.Context, id int64) (time.Time, error) {
	return db.One[time.Time](ctx, s.db, `SELECT (SELECT data_time FROM task_versions WHERE task_id = $1 AND has_file ORDER BY number LIMIT 1)`, id)
}

// openObjects also reports whether the bytes are those that were published.
func (s *Store) openObjects(ctx context.Context, id, number int64) (file *File, exact bool, err error) {
	for tried := int64(0); ; {
		current, err := s.Version(ctx, id, 0)
		v := current
		if err == nil && number != 0 && number != current.Number {
			v, err = s.Version(ctx, id, number)
		}
		if err != nil {
			return nil, false, err
		} else if !v.HasFile || current.Number == tried {
			return nil, false, notKept(id, v)
		}
		if file, exact, err = s.openFrom(ctx, id, v, current); !IsLost(err) {
			return file, exact, err
		}
		tried = current.Number // a newer version may just have replaced it
	}
}

func (s *Store) openFrom(ctx context.Context, id int64, v, current Version) (file *File, exact bool, err error) {
	if v.Number >= current.Number || v.Encoding != CurrentEncoding {
		c, err := s.open(id, v)
		if err != nil {
			return nil, false, err
		}
		file = newFile(c, v)
		file.reopen = func() (*File, error) { return s.Open(ctx, id, v.Number) }
		return file, true, nil
	}
	held, err := s.pastFor(ctx, id, v, current)
	if err != nil {
		return nil, false, err
	}
	past, err := held.acquire(ctx, v.Name, func() (*pastVersion, error) { return s.rewind(ctx, id, v, current) })
	if err != nil {
		return nil, false, err
	}
	file = newFile(past.content, v)
	file.shared, file.release = true, func() error { held.release(past); return nil }
	file.reopen = func() (*File, error) {
		held.forget(v.Name, past)
		return s.Open(ctx, id, v.Number)
	}
	if !past.exact {
		file.ETag = fmt.Sprintf(`"%s-%d"`, v.Name, file.Size())
	}
	return file, past.exact, nil
}

// OpenDiff opens the gzipped osmChange that leads to a version.
func (s *Store) OpenDiff(ctx context.Context, id, number int64) (*File, error) {
	v, err := s.Version(ctx, id, number)
	if err != nil {
		return nil, err
	}
	file, err := s.openDiff(id, v)
	if IsLost(err) {
		err = fault.New(fault.NotFound, "no diff leads to version %d of task %d; download the file again", number, id)
	}
	return file, err
}

func (f *folders) openDiff(id int64, v Version) (*File, error) {
	if v.DiffSize == 0 {
		return nil, os.ErrNotExist
	}
	file, err := os.Open(f.path(id, v.historyFiles()[0]))
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || info.Size() < v.DiffSize {
		return nil, errors.Join(cmp.Or(err, damaged(file.Name())), file.Close())
	}
	return newFile(wholeFile(file, v.DiffSize), v), nil
}

// Checksum returns the MD5 of a version that is open at its start, in hex. Most are never asked for
// theirs, so it is computed on first demand.
func (s *Store) Checksum(ctx context.Context, id int64, file *File) (string, error) {
	ctx = context.WithoutCancel(ctx) // others may be waiting for the result
	published := file.ETag == `"`+file.Version.Name+`"`
	sum, err, _ := s.checksums.Do(file.ETag, func() (any, error) {
		known, err := db.All[string](ctx, s.db, `
			SELECT md5 FROM task_versions WHERE task_id = $1 AND number = $2 AND md5 <> '' AND $3`, id, file.Version.Number, published)
		if len(known) > 0 {
			return known[0], nil
		}
		hash := md5.New()
		defer func() { file.offset = 0 }()
		if _, copyErr := io.Copy(hash, file); err != nil || copyErr != nil {
			return "", errors.Join(err, copyErr)
		}
		sum := hex.EncodeToString(hash.Sum(nil))
		_, err = s.db.Exec(ctx, `UPDATE task_versions SET md5 = $3 WHERE task_id = $1 AND number = $2 AND $4`, id, file.Version.Number, sum, published)
		return sum, err
	})
	return sum.(string), err
}
