package artifact

import (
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
func (s *Store) verify(id int64, v Version) error {
	size, sum, err := crcOf(s.filePath(id, v.Name))
	if err == nil && (size != v.Size || v.Encoding > 1 && sum != v.CRC) {
		err = fmt.Errorf("cannot use the file of version %d: %w", v.Number, errDamaged)
	}
	return err
}

// IsWhole goes by size, since a file that has lost whole blocks is still valid PBF.
func (s *Store) IsWhole(id int64, v Version) bool {
	info, err := os.Stat(s.filePath(id, v.Name))
	return err == nil && info.Size() == v.Size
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

// IsLost reports whether an error says that a version's file is gone or
// damaged, so that trying again is of no use.
func IsLost(err error) bool {
	_, malformed := errors.AsType[*pbf.FormatError](err)
	return malformed || errors.Is(err, errDamaged) || errors.Is(err, os.ErrNotExist)
}

// isLostDiff is IsLost for the errors of reading a diff.
func isLostDiff(err error) bool {
	_, isSystem := errors.AsType[*os.PathError](err)
	return errors.Is(err, os.ErrNotExist) || !isSystem && fault.CodeOf(err) == fault.Invalid
}
