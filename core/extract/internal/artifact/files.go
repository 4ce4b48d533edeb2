package artifact

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"freshet/core/db"
	"freshet/core/fault"
)

// File is an open file of a version. It stays whole whatever is published later.
type File struct {
	*os.File
	Version Version
}

// Open opens the file of a version, or with number 0 of the current one.
func (s *Store) Open(ctx context.Context, id, number int64) (File, error) {
	for missed := int64(0); ; {
		v, err := s.Version(ctx, id, number)
		if err != nil {
			return File{}, err
		}
		file, err := os.Open(s.filePath(id, v.Name))
		if !errors.Is(err, os.ErrNotExist) {
			return File{file, v}, err
		}
		if v.Number == missed {
			return File{}, fault.New(fault.NotFound, "the file of version %d of task %d is no longer kept", v.Number, id)
		}
		missed = v.Number // a newer version may just have replaced it
	}
}

// OpenDiff opens the gzipped osmChange that leads to a version.
func (s *Store) OpenDiff(ctx context.Context, id, number int64) (File, error) {
	v, err := s.Version(ctx, id, number)
	if err != nil {
		return File{}, err
	}
	missing := fault.New(fault.NotFound, "no diff leads to version %d of task %d; download the file again", number, id)
	if v.DiffSize == 0 {
		return File{}, missing
	}
	file, err := os.Open(s.diffPath(id, v.Name))
	if errors.Is(err, os.ErrNotExist) {
		err = missing
	}
	return File{file, v}, err
}

// Checksum returns the MD5 of an open file in hex. Most versions are never
// asked for theirs, so it is computed on first demand.
func (s *Store) Checksum(ctx context.Context, id int64, file File) (string, error) {
	ctx = context.WithoutCancel(ctx) // others may be waiting for the result
	sum, err, _ := s.checksums.Do(file.Name(), func() (any, error) {
		known, err := db.All[string](ctx, s.db, `
			SELECT md5 FROM task_versions WHERE task_id = $1 AND number = $2 AND md5 <> ''`, id, file.Version.Number)
		if len(known) > 0 {
			return known[0], nil
		}
		hash := md5.New()
		if _, copyErr := io.Copy(hash, io.NewSectionReader(file, 0, file.Version.Size)); err != nil || copyErr != nil {
			return "", errors.Join(err, copyErr)
		}
		sum := hex.EncodeToString(hash.Sum(nil))
		_, err = s.db.Exec(ctx, `UPDATE task_versions SET md5 = $3 WHERE task_id = $1 AND number = $2`, id, file.Version.Number, sum)
		return sum, err
	})
	return sum.(string), err
}
