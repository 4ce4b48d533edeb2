package standin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// schema names the fields that a body must have, and those that it may have.
// The real service takes some more, which no client here sends.
type schema struct{ required, optional string }

var (
	newJob = schema{
		"resourceId version type parameters",
		"description status reason percentage priority expirationDate internalId producerName productName productType " +
			"domain additionalIdentifiers tasks",
	}
	jobChange  = schema{"", "parameters status percentage reason isCleaned priority expirationDate internalId producerName productName productType"}
	jobSearch  = schema{"", "types statuses domain internalId shouldReturnTasks shouldReturnAvailableActions"}
	jobReset   = schema{}
	newTask    = schema{"type parameters", "description reason percentage status attempts"}
	taskChange = schema{"", "status parameters percentage reason attempts description resettable"}
)

var (
	statuses   = []string{"Pending", "In-Progress", "Completed", "Failed", "Expired", "Aborted", "Suspended"}
	maxLengths = map[string]int{"resourceId": 300, "version": 30, "type": 255}
	uuidForm   = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// checkRequest returns the zero answer if nothing is wrong that would be on any route.
func checkRequest(r *http.Request, body []byte) answer {
	for _, name := range []string{"jobId", "taskId"} {
		if id := r.PathValue(name); id != "" && !uuidForm.MatchString(id) {
			return refusal(http.StatusBadRequest, "%s must be a UUID", name)
		}
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case len(body) > maxJobManagerBody:
		return refusal(http.StatusRequestEntityTooLarge, "the body is too large")
	case len(body) > 0 && mediaType != "application/json":
		return refusal(http.StatusUnsupportedMediaType, "the body must be application/json")
	case !utf8.Valid(body) || bytes.Contains(bytes.ReplaceAll(body, []byte(`\\`), nil), []byte(`\u0000`)):
		return refusal(http.StatusBadRequest, "PostgreSQL cannot hold U+0000 or invalid UTF-8")
	}
	return answer{}
}

// read checks a body, and sets those fields of into that it has. Names are
// checked here since encoding/json would accept them in any letter case.
func (s schema) read(body []byte, into any) error {
	var fields map[string]any
	if json.Unmarshal(body, &fields) != nil || fields == nil {
		return errors.New("the body must be an object")
	}
	for name := range strings.FieldsSeq(s.required) {
		if _, ok := fields[name]; !ok {
			return fmt.Errorf("%s is required", name)
		}
	}
	allowed := strings.Fields(s.required + " " + s.optional)
	for name, value := range fields {
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("%s is an unknown field", name)
		} else if !validField(name, value) {
			return fmt.Errorf("%s cannot be %.100v", name, value)
		}
	}
	return json.Unmarshal(body, into)
}

func validField(name string, value any) bool {
	text, _ := value.(string)
	switch name {
	case "parameters":
		_, isObject := value.(map[string]any)
		return isObject
	case "status":
		return slices.Contains(statuses, text)
	case "statuses":
		list, isList := value.([]any)
		return isList && !slices.ContainsFunc(list, func(status any) bool { return !validField("status", status) })
	case "internalId":
		return uuidForm.MatchString(text)
	case "percentage":
		number, isNumber := value.(float64)
		return isNumber && number >= 0 && number <= 100
	}
	limit, limited := maxLengths[name]
	return value != nil && (!limited || utf8.RuneCountInString(text) <= limit)
}

func badBody(err error) answer { return refusal(http.StatusBadRequest, "%v", err) }
