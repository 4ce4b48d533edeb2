package store

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxNameBytes = 255  // of one segment in a directory
	maxPathBytes = 4096 // of a path in a directory
	maxKeyBytes  = 1024 // of a key in S3, with the store's prefix
)

// CheckPath refuses a path that no store could take.
func CheckPath(path string) error {
	switch {
	case path == "":
		return errors.New("the path is empty")
	case path[0] == '/':
		return errors.New("the path must be relative to the store, with no leading slash")
	case strings.IndexByte(path, 0) >= 0:
		return errors.New("the path contains a NUL byte")
	}
	for name := range strings.SplitSeq(path, "/") {
		switch name {
		case "":
			return errors.New("the path has a doubled or trailing slash")
		case ".", "..":
			return fmt.Errorf("the path has a %q segment", name)
		}
	}
	return nil
}

func checkFilePath(path string) error {
	if len(path) > maxPathBytes {
		return fmt.Errorf("the path is %d bytes long, and a directory allows %d", len(path), maxPathBytes)
	}
	for name := range strings.SplitSeq(path, "/") {
		if len(name) > maxNameBytes {
			return fmt.Errorf("a name in the path is %d bytes long, and a directory allows %d", len(name), maxNameBytes)
		}
	}
	return CheckPath(path)
}

func checkKey(key string) error {
	if len(key) > maxKeyBytes {
		return fmt.Errorf("the key is %d bytes long, and S3 allows %d", len(key), maxKeyBytes)
	}
	if !utf8.ValidString(key) {
		return errors.New("the name is not valid UTF-8, which S3 requires")
	}
	return nil
}

var tagPattern = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}$`)

func checkTag(tag string) error {
	if !tagPattern.MatchString(tag) {
		return fmt.Errorf("the file set tag %q is not 1 to 64 letters, digits and dashes", tag)
	}
	return nil
}

// join and split differ from those of package path in that they never clean.
func join(folder, name string) string {
	if folder == "" || name == "" {
		return folder + name
	}
	return folder + "/" + name
}

func split(path string) (folder, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Overlap reports whether two Locations are equal or one is inside the other.
func Overlap(a, b string) bool {
	u, errA := url.Parse(a)
	v, errB := url.Parse(b)
	if errA != nil || errB != nil {
		return a == b
	}
	if u.Scheme != v.Scheme || u.Host != v.Host || u.RawQuery != v.RawQuery {
		return false
	}
	p, q := strings.TrimSuffix(u.Path, "/")+"/", strings.TrimSuffix(v.Path, "/")+"/"
	return strings.HasPrefix(p, q) || strings.HasPrefix(q, p)
}
