package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Copy makes a new file and its folders, with the mode of the original. It syncs
// nothing: many copies share one Flush.
func Copy(from *os.File, path string) error {
	info, err := from.Stat()
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// CopyIfThere is Copy for a file that may have gone.
func CopyIfThere(fromPath, path string) error {
	from, err := os.Open(fromPath)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer from.Close()
	return Copy(from, path)
}

// Flush makes all that has been written durable.
func Flush() { syscall.Sync() }
