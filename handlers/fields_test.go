package handlers

import (
	"testing"

	"freshet/core/fault"
)

func FuzzParseBody(f *testing.F) {
	f.Add("", "name=a&coverage={\"a\":%zz}")
	f.Add("application/json", `{"name":"a","coverage":[1,2,3,4],"paused":null}`)
	f.Add("multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nb\r\n--b--\r\n")
	f.Fuzz(func(t *testing.T, contentType, body string) {
		sent, err := parseBody(contentType, []byte(body))
		if err == nil {
			_, err = pick(sent, taskFields)
		}
		if err != nil && fault.CodeOf(err) == fault.Internal {
			t.Errorf("the caller would not be told: %v", err)
		}
	})
}
