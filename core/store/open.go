package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"freshet/core/textio"
)

// Spec says where a store is. All but URL concern S3 alone, and what the URL
// says wins over them.
type Spec struct {
	// URL is a path, file:///path or s3://bucket/prefix, the last with any of
	// the parameters endpoint, region, storage-class and path-style.
	URL string
	// With no keys, credentials come from the AWS SDK's usual chain.
	AccessKeyID, SecretAccessKey string
	// Endpoint and Region default to the environment's, then to AWS and us-east-1.
	Endpoint, Region string
	StorageClass     string
	// VirtualHost puts the bucket in the host name of a custom endpoint.
	VirtualHost bool
}

var (
	urlPattern       = regexp.MustCompile(`(?i)^(s3:|file:|[a-z][a-z0-9+.-]*://)`)
	bucketPattern    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`)
	wordPattern      = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,64}$`)
	parameterPattern = regexp.MustCompile(`^[A-Za-z_-]{1,24}$`)
)

// Open checks a Spec without touching the store. Its errors quote no value, since
// any part of a mistyped URL may be a secret.
func Open(spec Spec) (Store, error) {
	text := trim(spec.URL)
	if !urlPattern.MatchString(text) {
		return OpenFolder(text)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Opaque != "":
		return nil, errors.New("the store's URL is malformed: write file:///path or s3://bucket/prefix, with %25 for a percent sign")
	case u.User != nil:
		return nil, errors.New("the store's URL may not hold credentials: give the keys as settings of their own")
	case strings.Contains(text, "#"):
		return nil, errors.New("the store's URL has a #: write it as %23")
	case u.Scheme == "s3":
		return openBucket(u, spec)
	case u.Scheme != "file":
		return nil, errors.New("the store's URL must start with file:// or s3://; an S3 server's address goes in ?endpoint=")
	case u.Host != "" && !strings.EqualFold(u.Host, "localhost"):
		return nil, errors.New("a file URL needs three slashes and an absolute path, as in file:///srv/models")
	case u.RawQuery != "" || u.ForceQuery:
		return nil, errors.New("a file URL takes no parameters: write a ? in a name as %3F")
	}
	return OpenFolder(u.Path)
}

// OpenTyped takes a path or a URL from a command line, where space is part of a name. It returns
// the store and the path in it. A folder is a store of its own, so no link may lead out of it.
func OpenTyped(text string) (s Store, path string, err error) {
	if urlPattern.MatchString(text) {
		s, err = Open(Spec{URL: text})
	} else {
		s, err = OpenFolder(text)
	}
	switch s := s.(type) {
	case *bucket:
		path, s.prefix = s.prefix, ""
	case *directory:
		if info, err := os.Stat(s.root); err == nil && !info.IsDir() {
			s.root, path = filepath.Dir(s.root), filepath.Base(s.root)
		}
	}
	return s, path, err
}

func trim(s string) string { return strings.Trim(string(textio.Decode([]byte(s))), " \t\r\n") }

// OpenFolder takes a path as it is: it is not trimmed, and never read as a URL.
func OpenFolder(path string) (Store, error) {
	if path == "" || strings.Contains(path, "\x00") {
		return nil, errors.New("the store needs a path or a URL, with no NUL byte")
	}
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the store's folder: %w", err)
	}
	return &directory{root: root}, nil
}

func openBucket(u *url.URL, spec Spec) (Store, error) {
	if !bucketPattern.MatchString(u.Host) {
		return nil, errors.New("an S3 URL starts with a bucket's name, as in s3://models/prefix; the server's address goes in ?endpoint=")
	}
	prefix := strings.Trim(u.Path, "/")
	if prefix != "" {
		if err := cmp.Or(CheckPath(prefix), checkKey(prefix)); err != nil {
			return nil, fmt.Errorf("the prefix of the S3 URL: %w", err)
		}
	}
	if err := spec.readQuery(u.RawQuery); err != nil {
		return nil, err
	}
	if err := spec.normalize(); err != nil {
		return nil, err
	}
	return newBucket(u.Host, prefix, spec), nil
}

func (s *Spec) readQuery(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return errors.New("the parameters of the S3 URL are malformed: write ?name=value&name=value")
	}
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name := strings.ToLower(trim(key))
		if err := s.set(name, trim(values[key][0])); err != nil {
			return err
		}
		if seen[name] || len(values[key]) > 1 {
			return fmt.Errorf("the S3 URL gives %s twice", name)
		}
		seen[name] = true
	}
	return nil
}

func (s *Spec) set(name, value string) error {
	switch name {
	case "endpoint":
		s.Endpoint = cmp.Or(value, s.Endpoint)
	case "region":
		s.Region = cmp.Or(value, s.Region)
	case "storage-class":
		s.StorageClass = cmp.Or(value, s.StorageClass)
	case "path-style":
		pathStyle, err := strconv.ParseBool(strings.ToLower(value))
		if err != nil {
			return errors.New("path-style in the S3 URL must be true or false")
		}
		s.VirtualHost = !pathStyle
	default:
		const known = "it takes endpoint, region, storage-class and path-style"
		if value == "" || !parameterPattern.MatchString(name) {
			return errors.New("the S3 URL has an unknown parameter: " + known)
		}
		return fmt.Errorf("the S3 URL has the unknown parameter %q: %s", name, known)
	}
	return nil
}

// normalize trims and checks the settings of a bucket.
func (s *Spec) normalize() (err error) {
	s.AccessKeyID, s.SecretAccessKey = trim(s.AccessKeyID), trim(s.SecretAccessKey)
	s.Region, s.StorageClass = trim(s.Region), strings.ToUpper(trim(s.StorageClass))
	if (s.AccessKeyID == "") != (s.SecretAccessKey == "") {
		return errors.New("an S3 store needs both the access key id and the secret access key, or neither")
	}
	if !wordPattern.MatchString(s.Region) || !wordPattern.MatchString(s.StorageClass) {
		return errors.New("the S3 region and storage class are single words, such as us-east-1 and STANDARD")
	}
	s.Endpoint = trim(cmp.Or(trim(s.Endpoint), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")))
	if s.Endpoint != "" {
		s.Endpoint, err = normalEndpoint(s.Endpoint)
	}
	return err
}

// normalEndpoint gives one spelling to each server, so that Locations compare.
func normalEndpoint(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, "@?#") {
		return "", errors.New("the S3 endpoint must look like https://host or http://host:9000, with no credentials or parameters")
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	host := strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
	return (&url.URL{Scheme: u.Scheme, Host: host, Path: strings.TrimRight(u.Path, "/")}).String(), nil
}
