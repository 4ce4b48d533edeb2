package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"
)

func (b *dirFileSet) Stat(ctx context.Context, path string) (Info, error) {
	if ctx.Err() != nil {
		return Info{}, ctx.Err()
	}
	var st unix.Stat_t
	err := b.folders.within(path, false, func(dir *sharedFolder, _ string) error {
		if _, err := b.store.stat(dir.folder, path, &st); err != nil {
			return err
		}
		return checkRegular(&st)
	})
	if err != nil {
		return Info{}, readError("look up", path, err)
	}
	return infoOf(&st), nil
}

func (b *dirFileSet) Open(ctx context.Context, path string) (io.ReadCloser, Info, error) {
	if ctx.Err() != nil {
		return nil, Info{}, ctx.Err()
	}
	r := &fileReader{ctx: ctx, path: path}
	err := b.folders.within(path, false, func(dir *sharedFolder, name string) (err error) {
		if r.fd, err = dir.openFile(name); errors.Is(err, unix.ELOOP) {
			err = b.store.followLink(path, func(parent folder, name string) (err error) {
				r.fd, err = parent.openFile(name)
				return err
			})
		}
		if err != nil {
			return err
		}
		return r.start()
	})
	if err != nil {
		return nil, Info{}, readError("read", path, err)
	}
	return r, r.info, nil
}

// openFile does not wait for the other end of a FIFO.
func (f folder) openFile(name string) (int, error) {
	return f.openAt(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
}

// readError calls a path that runs through a file missing, as a bucket would.
func readError(op, path string, err error) error {
	if errors.Is(err, errFileInWay) {
		err = errMissing
	}
	return failed(op, path, err)
}

func fstat(fd int, st *unix.Stat_t) error {
	return uninterrupted(func() error { return unix.Fstat(fd, st) })
}

// fileReader gives the last bytes of a file only if it is still as it was opened.
type fileReader struct {
	ctx  context.Context
	path string
	fd   int
	info Info
	left int64
	err  error
}

func (r *fileReader) start() error {
	var st unix.Stat_t
	if err := cmp.Or(fstat(r.fd, &st), checkRegular(&st)); err != nil {
		r.Close()
		return err
	}
	r.info, r.left = infoOf(&st), st.Size
	return nil
}

func (r *fileReader) Read(p []byte) (int, error) {
	if r.err != nil || len(p) == 0 {
		return 0, r.err
	}
	n, err := r.read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if err == nil && r.left == 0 {
		err, r.err = r.checkUnchanged(), io.EOF
	}
	if err != nil {
		r.err = failed("read", r.path, err)
		return 0, r.err
	}
	return n, r.err
}

func (r *fileReader) read(p []byte) (n int, err error) {
	if err := r.ctx.Err(); err != nil || len(p) == 0 {
		return 0, err
	}
	err = uninterrupted(func() error {
		n, err = unix.Read(r.fd, p)
		return err
	})
	if n == 0 && err == nil {
		err = errChanged
	}
	return max(n, 0), err
}

func (r *fileReader) checkUnchanged() error {
	var st unix.Stat_t
	if err := fstat(r.fd, &st); err != nil {
		return err
	}
	if now := infoOf(&st); now.Size != r.info.Size || !now.Modified.Equal(r.info.Modified) || !now.Changed.Equal(r.info.Changed) {
		return errChanged
	}
	return nil
}

func (r *fileReader) Close() error {
	fd := r.fd
	if fd < 0 {
		return nil
	}
	r.fd, r.err = -1, fs.ErrClosed
	return unix.Close(fd)
}
