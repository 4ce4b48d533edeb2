package handlers

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"slices"
	"strconv"
	"strings"

	"freshet/core/fault"
)

// parseBody goes by the body rather than its label, because curl calls JSON a
// form unless told otherwise.
func parseBody(contentType, body string) ([]field, error) {
	if kind, params, _ := mime.ParseMediaType(contentType); kind == "multipart/form-data" {
		return parseMultipart(body, params["boundary"])
	}
	body = strings.TrimSpace(strings.TrimPrefix(body, "\ufeff"))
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
			return nil, errTooManyFields
		}
		pair, rest, _ := strings.Cut(form, "&")
		name, value, _ := strings.Cut(pair, "=")
		if object, after, ok := cutObject(form[len(pair)-len(value):]); ok {
			value, rest = object, after
		} else {
			value = unescape(value)
		}
		sent, form = append(sent, field{unescape(name), value}), rest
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
		if json.Unmarshal(object[name], &value) != nil {
			value = string(object[name])
		}
		sent = append(sent, field{name, value})
	}
	return sent, nil
}

// parseMultipart treats an uploaded file as a field that holds its content.
func parseMultipart(body, boundary string) (sent []field, err error) {
	parts := multipart.NewReader(strings.NewReader(body), boundary)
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
			return nil, fault.New(fault.Invalid, "the body is not a whole multipart form: %w", err)
		}
		sent = append(sent, field{part.FormName(), string(value)})
	}
	return nil, errTooManyFields
}
