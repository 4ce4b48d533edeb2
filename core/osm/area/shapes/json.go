package shapes

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// These bound memory before any positions are counted.
const (
	maxJSONObjects = 500_000
	maxJSONItems   = 9_000_000
)

// object is an object of GeoJSON, TopoJSON, Esri JSON or a reply of Nominatim. Members
// stay raw until the format is known, so that those of another name spoil nothing.
type object struct {
	Type        string         `json:"type"`
	Coordinates jsontext.Value `json:"coordinates"`
	Geometry    *object        `json:"geometry"`
	Geometries  []*object      `json:"geometries"`
	Features    []*object      `json:"features"`
	CRS         jsontext.Value `json:"crs"`
	Properties  jsontext.Value `json:"properties"`
	BBox        jsontext.Value `json:"bbox"`

	Others map[string]jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this option of the JSON package
}

func (o *object) kind() string { return strings.ToLower(strings.TrimSpace(o.Type)) }

// member returns nil for one that is missing or null.
func (o *object) member(name string) jsontext.Value {
	if value := o.Others[name]; isSet(value) {
		return value
	}
	return nil
}

func isSet(value jsontext.Value) bool { return len(value) > 0 && value.Kind() != 'n' }

// json reads one value or, as in GeoJSON sequences, several.
func (r *reader) json(text string) (err error) {
	for text != "" && err == nil {
		text, err = r.jsonValue(strings.TrimLeft(text, "\x1e \t\r\n"))
		text = strings.TrimLeft(text, ",; \t\r\n")
	}
	return err
}

func (r *reader) jsonValue(text string) (rest string, err error) {
	data, rest, err := r.strictJSON(text)
	if err != nil {
		return "", err
	}
	if !bytes.HasPrefix(data, []byte("[")) {
		data = append(append([]byte("["), data...), ']')
	}
	if first := bytes.TrimSpace(data[1:]); strings.HasPrefix(text, "[") && len(first) > 1 && first[0] != '{' {
		return "", invalid("a list of coordinates is not GeoJSON by itself: give the whole geometry, with its type")
	}
	var objects []*object
	if err := decode(data, &objects); err != nil {
		return "", jsonError(data, err)
	}
	if places := placesIn(objects); places != nil {
		return rest, r.nominatim(places)
	}
	return rest, r.objects(nil, objects...)
}

// strictJSON returns the value that the text starts with. It has null for the NaN
// and Infinity that Python and GDAL write.
func (r *reader) strictJSON(text string) (data []byte, rest string, err error) {
	depth, copied, n := 0, 0, 0
	for ; n < len(text) && (depth > 0 || n == 0); n++ {
		switch c := text[n]; c {
		case '"':
			n = endOfString(text, n)
		case '{', '[':
			if depth++; c == '{' {
				r.jsonObjects++
			}
		case '}', ']':
			depth--
		case ',':
			r.jsonItems++
		case 'N', 'I', '-':
			if length := notNumber(text[n:]); length > 0 {
				data, copied = append(append(data, text[copied:n]...), "null"...), n+length
				n = copied - 1
			}
		}
		if depth > maxDepth {
			return nil, "", errTooDeep
		}
	}
	if r.jsonObjects > maxJSONObjects || r.jsonItems > maxJSONItems {
		return nil, "", invalid("the area has far more than a million points, or too much other data: simplify it")
	}
	return append(data, text[copied:n]...), text[n:], nil
}

// endOfString returns the index of the closing quote, or else the last one of the text.
func endOfString(text string, start int) int {
	for n := start + 1; n < len(text); n++ {
		switch text[n] {
		case '"':
			return n
		case '\\':
			n++
		}
	}
	return len(text) - 1
}

func notNumber(text string) (length int) {
	for _, word := range [...]string{"NaN", "Infinity", "-Infinity"} {
		if strings.HasPrefix(text, word) {
			return len(word)
		}
	}
	return 0
}

func decode(data []byte, into any) error {
	return json.Unmarshal(data, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true))
}

func jsonError(data []byte, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n"))
		return invalid("the JSON cannot be read at line %d: %w", line, syntax.Err)
	}
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return invalid("the JSON has an unexpected value in %.40q", mismatch.JSONPointer.LastToken())
	}
	return invalid("the JSON cannot be read: %w", err)
}

var errShortPosition = errors.New("short position")

// UnmarshalJSON reads the first two numbers of a list. Unlike a float64, they are not zero for null.
func (p *Position) UnmarshalJSON(data []byte) (err error) {
	list, isList := bytes.CutPrefix(data, []byte("["))
	x, rest, ok := bytes.Cut(bytes.TrimSuffix(list, []byte("]")), []byte(","))
	if isList && !ok {
		return errShortPosition
	}
	y, _, _ := bytes.Cut(rest, []byte(","))
	if p.X, err = strconv.ParseFloat(string(bytes.TrimSpace(x)), 64); err == nil {
		p.Y, err = strconv.ParseFloat(string(bytes.TrimSpace(y)), 64)
	}
	return err
}
