package gis

import (
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	claimSuffix = ".claim"
	// A claim that has not been renewed for this long is that of a dead or frozen node.
	claimLife = 15 * time.Second
)

// claim is a file that tells the other nodes, and their pages, that one is making a GIS
// file and how far it has come. It only saves work: two makers would write the same bytes.
type claim struct {
	file *os.File
	node int
}

// readClaim returns the node that is making the file at path, and its progress.
func readClaim(path string) (node int, progress float64, live bool) {
	file, err := os.Open(path + claimSuffix)
	if err != nil {
		return 0, 0, false
	}
	defer file.Close()
	_, _ = fmt.Fscan(file, &node, &progress) // a new claim is empty for a moment
	info, err := file.Stat()
	return node, progress, err == nil && time.Since(info.ModTime()).Abs() < claimLife
}

// claimedByOther passes over a claim of the node's own, which is from before a restart.
func claimedByOther(path string, node int) bool {
	holder, _, live := readClaim(path)
	return live && holder != node
}

// newClaim fails with os.ErrExist if another node holds one.
func newClaim(path string, node int) (*claim, error) {
	create := func() (*os.File, error) {
		return os.OpenFile(path+claimSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	}
	file, err := create()
	if errors.Is(err, os.ErrExist) && !claimedByOther(path, node) {
		if err = os.Remove(path + claimSuffix); err == nil || errors.Is(err, os.ErrNotExist) {
			file, err = create()
		}
	}
	if err != nil {
		return nil, err
	}
	c := &claim{file, node}
	c.renew(0)
	return c, nil
}

func (c *claim) renew(progress float64) {
	_, _ = c.file.WriteAt(fmt.Appendf(nil, "%d %.3f\n", c.node, progress), 0) // at worst the work is done twice
}

// release leaves alone a claim that another node has put in this one's place.
func (c *claim) release() {
	mine, _ := c.file.Stat() // nil is the same as no file
	_ = c.file.Close()
	if there, err := os.Stat(c.file.Name()); err == nil && os.SameFile(mine, there) {
		_ = os.Remove(c.file.Name()) // it would go stale
	}
}
