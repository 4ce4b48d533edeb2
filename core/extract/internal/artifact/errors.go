package artifact

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"freshet/core/fault"
	"freshet/core/osm/pbf"
)

var errDamaged = errors.New("it has changed on disk")

func damaged(path string) error {
	return fmt.Errorf("cannot use %s: %w", filepath.Base(path), errDamaged)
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
	return IsLost(err) || !isSystem && fault.CodeOf(err) == fault.Invalid
}
