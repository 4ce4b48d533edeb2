package handlers

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"freshet/core/fault"
	"freshet/core/textio"
)

const (
	maxFields = 200
	bodyKey   = "body"
)

var errTooManyFields = fault.New(fault.TooLarge, "the request has more than %d fields", maxFields)

// field is a name and its value as they were sent.
type field struct {
	name, value string
	rawJSON     bool // the value is a JSON number, boolean, array or object
	upload      bool // the value is a file that was chosen, even if it is empty
}

// textField decodes the value, since any field may hold the content of a file: an
// upload, or what curl's --data-urlencode name@file sends.
func textField(name string, value []byte) field {
	return field{name: name, value: string(textio.Decode(value))}
}

// parsedBody may have both an error and the fields that came before the damage.
type parsedBody struct {
	fields []field
	err    error
}

// ParseBody parses a request's body, once, for the access checks and the handler.
// Damage is reported only to a route that reads the fields.
func ParseBody(c echo.Context, body []byte) {
	sent, err := parseBody(c.Request().Header.Get(echo.HeaderContentType), body)
	c.Set(bodyKey, parsedBody{sent, err})
}

func bodyOf(c echo.Context) parsedBody {
	body, _ := c.Get(bodyKey).(parsedBody)
	return body
}

// BodyText returns the first text in the body under exactly that name, or "".
func BodyText(c echo.Context, name string) string {
	for _, f := range bodyOf(c).fields {
		if f.name == name && !f.rawJSON {
			return f.value
		}
	}
	return ""
}

// CheckFieldCount returns an error if the body had too many fields for all to be read.
func CheckFieldCount(c echo.Context) error {
	if err := bodyOf(c).err; errors.Is(err, errTooManyFields) {
		return err
	}
	return nil
}

// parseBody goes by the body rather than its label, because curl calls JSON a
// form unless told otherwise. The parser of net/http would not do: it also ignores
// the body of a DELETE.
func parseBody(contentType string, raw []byte) ([]field, error) {
	if kind, params, _ := mime.ParseMediaType(contentType); kind == "multipart/form-data" {
		return parseMultipart(raw, params["boundary"])
	}
	body := strings.TrimSpace(string(textio.Decode(raw)))
	if strings.HasPrefix(body, "{") || strings.HasPrefix(body, "[") || body == "null" {
		return parseJSON(body)
	}
	return parseForm(body)
}

// parseForm reads a form as people type one for curl, with nothing escaped.
// url.ParseQuery would drop a value for a semicolon or a stray percent sign.
func parseForm(form string) (sent []field, err error) {
	for form != "" {
		if len(sent) == maxFields {
			return sent, errTooManyFields
		}
		pair, rest, _ := strings.Cut(form, "&")
		name, value, _ := strings.Cut(pair, "=")
		if object, after, ok := cutObject(form[len(pair)-len(value):]); ok {
			value, rest = object, after
		} else {
			value = unescape(value)
		}
		sent, form = append(sent, textField(unescape(name), []byte(value))), rest
	}
	return sent, nil
}

// cutObject takes a form value that is an unescaped JSON object. An & or a + in
// it, as in "Trinidad & Tobago" or 1e+1, stands for itself.
func cutObject(form string) (object, rest string, ok bool) {
	var raw json.RawMessage
	if !strings.HasPrefix(form, "{") || json.NewDecoder(strings.NewReader(form)).Decode(&raw) != nil {
		return "", "", false
	}
	extra, rest, _ := strings.Cut(form[len(raw):], "&")
	return string(raw), rest, strings.TrimSpace(extra) == ""
}

// unescape leaves a percent sign that starts no escape as it is, as browsers do.
func unescape(text string) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '+' {
			c = ' '
		} else if c == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}

// parseJSON gives a string its content, null "", and any other value its JSON.
func parseJSON(body string) (sent []field, err error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(body), &object); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fault.New(fault.Invalid, "the body is not valid JSON at byte %d: %w", syntax.Offset, err)
		}
		return nil, fault.New(fault.Invalid, "the body must be a JSON object, not an array")
	}
	if len(object) > maxFields {
		return nil, errTooManyFields
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		var value string
		if json.Unmarshal(object[name], &value) == nil {
			sent = append(sent, textField(name, []byte(value)))
		} else {
			sent = append(sent, field{name: name, value: string(object[name]), rawJSON: true})
		}
	}
	return sent, nil
}

// parseMultipart treats an uploaded file as a field that holds its content.
func parseMultipart(body []byte, boundary string) (sent []field, err error) {
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for len(sent) <= maxFields {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body was cut short
			return sent, nil
		}
		var value []byte
		if err == nil {
			value, err = io.ReadAll(part)
		}
		if err != nil {
			return sent, fault.New(fault.Invalid, "the body is not a whole multipart form: %w", err)
		}
		f := textField(part.FormName(), value)
		f.upload = part.FileName() != ""
		sent = append(sent, f)
	}
	return sent, errTooManyFields
}
