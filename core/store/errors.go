package store

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// failure is a cause in plain words, with what a caller may conclude from it.
type failure struct {
	text        string
	missing     bool
	transient   bool
	refused     bool // the service does not allow the request, or does not know it
	unreachable bool // no connection could be made
	silent      bool // the server has had all the time that it could need
	full        bool // the write would leave less than MinFree
}

func (f *failure) Error() string { return f.text }

func (f *failure) Is(target error) bool { return f.missing && target == fs.ErrNotExist }

var (
	errMissing    = &failure{text: "no such file or folder", missing: true}
	errDangling   = &failure{text: "a symbolic link points at nothing", missing: true}
	errChanged    = &failure{text: "the file changed while it was being read", transient: true}
	errCutShort   = &failure{text: "the content ended before its stated size", transient: true}
	errFolderLost = &failure{text: "its folder was removed meanwhile", transient: true}
	errTempLost   = &failure{text: "the temporary file was removed by something else", transient: true}

	errNotAsListed = errors.New("the file has changed since the source was listed; retry the sync")
	errTooLong     = errors.New("the content is longer than its stated size")
	errEscapes     = errors.New("a symbolic link leads out of the store")
	errLoop        = errors.New("a symbolic link leads round in a loop")
	errFileInWay   = errors.New("a file is in the place where a folder is needed")
	errFolderInWay = errors.New("a folder is in the place where a file is needed")
	errWholeStore  = errors.New("a whole store cannot be removed")
)

var transientErrnos = []syscall.Errno{
	syscall.ESTALE, syscall.EIO, syscall.ENOSPC, syscall.EDQUOT, syscall.EAGAIN, syscall.EBUSY, syscall.EINTR,
	syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ETIMEDOUT, syscall.EPIPE, syscall.ENOTCONN,
	syscall.ECONNRESET, syscall.ECONNREFUSED, syscall.EHOSTDOWN, syscall.EHOSTUNREACH,
}

// Transient reports whether what failed with err is worth another try later.
func Transient(err error) bool {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.transient
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return slices.Contains(transientErrnos, errno)
	}
	return errors.Is(err, io.ErrUnexpectedEOF)
}

// WorthRepeating reports whether a call is worth another try at once, while somebody waits.
func WorthRepeating(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return Transient(err) && (!ok || !f.silent)
}

func refused(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.refused
}

func unreachable(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.unreachable
}

// opError names the operation and the path, unless err names its own, as one
// from reading the body of a Put does.
type opError struct {
	op, path string
	err      error
}

func (e *opError) Error() string {
	if e.path == "" {
		return e.op + " the store: " + e.err.Error()
	}
	return e.op + " " + e.path + ": " + e.err.Error()
}

func (e *opError) Unwrap() error { return e.err }

func failed(op, path string, err error) error {
	if _, named := errors.AsType[*opError](err); named || err == nil {
		return err
	}
	return &opError{op, path, err}
}
