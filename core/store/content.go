package store

import (
	"bytes"
	"cmp"
	"path"
	"strings"
)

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
