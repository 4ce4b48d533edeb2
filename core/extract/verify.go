package extract

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"freshet/core/fault"
	"freshet/core/osm/pbf"
)

var errDamaged = errors.New("it has changed on disk")

// verify checks a version's file against its row. Whatever is made from a file
// needs this, since a patch copies most blocks without reading them.
func (s *Service) verify(id int64, v Version) error {
	size, sum, err := crcOf(s.filePath(id, v))
	if err == nil && (size != v.Size || v.encoding > 1 && sum != v.crc) {
		err = fmt.Errorf("cannot use the file of version %d: %w", v.Number, errDamaged)
	}
	return err
}

// openVerified opens an extract's current file and learns its layout.
func (s *Service) openVerified(ctx context.Context, e Extract) (*pbf.File, error) {
	if err := s.verify(e.ID, e.Current); err != nil {
		return nil, err
	}
	file, err := pbf.Open(s.filePath(e.ID, e.Current))
	if err != nil {
		return nil, err
	}
	if err := file.Survey(ctx); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func crcOf(path string) (size, sum int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err = io.Copy(hash, file)
	return size, int64(hash.Sum32()), err
}

// isLostFile reports whether an error says that a version's file is gone or
// damaged, so that trying again is of no use.
func isLostFile(err error) bool {
	_, malformed := errors.AsType[*pbf.FormatError](err)
	return malformed || errors.Is(err, errDamaged) || errors.Is(err, os.ErrNotExist)
}

// isLostDiff is isLostFile for the errors of reading a diff.
func isLostDiff(err error) bool {
	_, isSystem := errors.AsType[*os.PathError](err)
	return errors.Is(err, os.ErrNotExist) || !isSystem && fault.CodeOf(err) == fault.Invalid
}
