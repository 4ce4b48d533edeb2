package store

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	userPrefix = "x-amz-meta-"
	// maxUserMetadata is the most that AWS takes, in bytes of names and values.
	maxUserMetadata = 2048

	// The user metadata that we add to the objects that we write.
	stampField = userPrefix + "freshet-source"
	timeField  = userPrefix + "freshet-source-time"
	md5Field   = userPrefix + "freshet-md5"
)

var carriedHeaders = map[string]bool{
	"cache-control": true, "content-disposition": true, "content-language": true, "expires": true,
	"x-amz-website-redirect-location": true,
}

// headers is what an object is served with besides its type and encoding, by
// lower-case name. Values stay text, since an Expires of "0" is no date.
type headers map[string]string

// withReply adds the headers of the reply to a HEAD or a GET.
func (i Info) withReply(result middleware.Metadata) Info {
	reply := awsmiddleware.GetRawResponse(result).(*smithyhttp.Response).Header
	i.ContentType, i.ContentEncoding = reply.Get("Content-Type"), strings.Join(reply.Values("Content-Encoding"), ",")
	i.stamp, i.sourceTime, i.md5 = parseStamp(reply.Get(stampField)), reply.Get(timeField), reply.Get(md5Field)
	i.headers = headersOf(reply)
	return i
}

func headersOf(reply http.Header) headers {
	found := headers{}
	for name, values := range reply {
		name = strings.ToLower(name)
		ours := name == stampField || name == timeField || name == md5Field
		if carriedHeaders[name] || strings.HasPrefix(name, userPrefix) && !ours {
			found[name] = strings.Join(values, ",")
		}
	}
	return found
}

// sendHeaders is an option for a request that creates an object. Our own fields
// only save time, so they are left out where they would crowd out the user's.
func (i Info) sendHeaders(o *s3.Options) {
	all := headers{}
	maps.Copy(all, i.headers)
	if i.stamp != 0 {
		all[stampField] = i.stamp.String()
	}
	if i.sourceTime != "" {
		all[timeField] = i.sourceTime
	}
	if i.md5 != "" {
		all[md5Field] = i.md5
	}
	if all.userBytes() > maxUserMetadata {
		all = i.headers
	}
	o.APIOptions = append(o.APIOptions, beforeSigning("ObjectHeaders", func(r *http.Request) {
		for name, value := range all {
			r.Header.Set(name, value)
		}
	}))
}

// userBytes counts the prefix too, as MinIO does.
func (h headers) userBytes() (size int) {
	for name, value := range h {
		if strings.HasPrefix(name, userPrefix) {
			size += len(name) + len(value)
		}
	}
	return size
}

// sourceTimeOf gives the form in which a copy records when its source was last
// written. A change of headers alone moves that time, and keeps the ETag.
func sourceTimeOf(modified time.Time) string { return strconv.FormatInt(modified.UnixMilli(), 10) }

// servedLike reports whether a copy has its source's headers. One with no source
// time may have more, since those can only have been set by hand.
func (i Info) servedLike(source Info) bool {
	if i.ContentType != source.ContentType || i.ContentEncoding != source.ContentEncoding {
		return false
	}
	for name, value := range source.headers {
		if i.headers[name] != value {
			return false
		}
	}
	return i.sourceTime == "" || len(i.headers) == len(source.headers)
}

const (
	binaryType = "application/octet-stream"
	gzipMagic  = "\x1f\x8b"
)

// tileTypes are the files that 3D tilers store gzipped under their usual names.
// A browser loads those only if they are served with a Content-Encoding.
var tileTypes = map[string]string{
	".json":    "application/json",
	".geojson": "application/geo+json",
	".gltf":    "model/gltf+json",
	".glb":     "model/gltf-binary",
	".terrain": "application/vnd.quantized-mesh",
	".b3dm":    binaryType,
	".i3dm":    binaryType,
	".pnts":    binaryType,
	".cmpt":    binaryType,
	".vctr":    binaryType,
	".geom":    binaryType,
	".subtree": binaryType,
}

// otherTypes is our own table, so that every machine gives the same answer.
var otherTypes = map[string]string{
	".avif": "image/avif",
	".bmp":  "image/bmp",
	".css":  "text/css",
	".csv":  "text/csv",
	".gif":  "image/gif",
	".gz":   "application/gzip",
	".htm":  "text/html",
	".html": "text/html",
	".jpeg": "image/jpeg",
	".jpg":  "image/jpeg",
	".js":   "text/javascript",
	".kml":  "application/vnd.google-earth.kml+xml",
	".kmz":  "application/vnd.google-earth.kmz",
	".ktx":  "image/ktx",
	".ktx2": "image/ktx2",
	".md":   "text/markdown",
	".mp3":  "audio/mpeg",
	".mp4":  "video/mp4",
	".mtl":  "model/mtl",
	".mvt":  "application/vnd.mapbox-vector-tile",
	".obj":  "model/obj",
	".pdf":  "application/pdf",
	".png":  "image/png",
	".svg":  "image/svg+xml",
	".tar":  "application/x-tar",
	".tif":  "image/tiff",
	".tiff": "image/tiff",
	".txt":  "text/plain",
	".wasm": "application/wasm",
	".webp": "image/webp",
	".xml":  "application/xml",
	".zip":  "application/zip",
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

func isTile(name string) bool { return tileTypes[extension(name)] != "" }

// withHeaders fills in the type and the encoding from a file's name and first bytes.
func (i Info) withHeaders(name string, head []byte) Info {
	// S3 gives one of these to whatever is uploaded with no type.
	if i.ContentType == "" || i.ContentType == binaryType || i.ContentType == "binary/octet-stream" {
		i.ContentType = cmp.Or(tileTypes[extension(name)], otherTypes[extension(name)], binaryType)
	}
	if i.ContentEncoding == "" && isTile(name) && bytes.HasPrefix(head, []byte(gzipMagic)) {
		i.ContentEncoding = "gzip"
	}
	return i
}
