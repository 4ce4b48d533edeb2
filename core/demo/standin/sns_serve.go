package standin

import (
	"cmp"
	"crypto/rand"
	"encoding/xml"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type snsEntryReply struct {
	ID          string `xml:"Id"`
	MessageID   string `xml:"MessageId,omitempty"`
	Code        string `xml:",omitempty"`
	Message     string `xml:",omitempty"`
	SenderFault bool   `xml:",omitempty"`
}

type snsBatchReply struct {
	XMLName    xml.Name        `xml:"PublishBatchResponse"`
	Successful []snsEntryReply `xml:"PublishBatchResult>Successful>member"`
	Failed     []snsEntryReply `xml:"PublishBatchResult>Failed>member"`
}

type snsErrorReply struct {
	XMLName xml.Name `xml:"ErrorResponse"`
	Code    string   `xml:"Error>Code"`
	Message string   `xml:"Error>Message"`
}

func (s *SNS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hooks := s.begin()
	if err := r.ParseForm(); err != nil {
		writeSNS(w, SNSFault{Code: "MalformedQueryString", Text: err.Error()}.answer())
		return
	}
	request := readSNSRequest(r.Form)
	var fault SNSFault
	if hooks.Request != nil {
		fault = hooks.Request(request.arn, request.messages)
	}
	reply := fault.answer()
	if fault.Code == "" {
		reply = s.publish(request, hooks)
	}
	if fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	writeSNS(w, reply)
}

func (s *SNS) publish(r *snsRequest, hooks SNSHooks) answer {
	topic := s.topic(r.arn)
	if fault := r.check(topic != nil); fault.Code != "" {
		return fault.answer()
	}
	faults := make([]SNSFault, len(r.messages))
	for i, m := range r.messages {
		if hooks.Entry != nil {
			faults[i] = hooks.Entry(r.arn, m)
		}
		if faults[i].Code == "" && !faults[i].LoseReply && s.keep(topic, m) && hooks.Accepted != nil {
			hooks.Accepted(r.arn, m)
		}
	}
	return batchAnswer(r.ids, faults)
}

// batchAnswer lists the entries backwards, to catch a client that goes by position.
func batchAnswer(ids []string, faults []SNSFault) answer {
	var reply snsBatchReply
	for i, fault := range slices.Backward(faults) {
		switch {
		case fault.LoseReply:
		case fault.Code != "":
			reply.Failed = append(reply.Failed, snsEntryReply{
				ID: ids[i], Code: fault.Code, Message: fault.Text, SenderFault: fault.Status < http.StatusInternalServerError,
			})
		default:
			reply.Successful = append(reply.Successful, snsEntryReply{ID: ids[i], MessageID: rand.Text()})
		}
	}
	return answer{http.StatusOK, reply}
}

func (f SNSFault) answer() answer {
	return answer{cmp.Or(f.Status, http.StatusBadRequest), snsErrorReply{Code: f.Code, Message: f.Text}}
}

func writeSNS(w http.ResponseWriter, reply answer) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(reply.status)
	_ = xml.NewEncoder(w).Encode(reply.body) // only if the client has left
}

const (
	snsMaxBytes   = 262144
	snsMaxEntries = 10
)

var (
	snsARN           = regexp.MustCompile(`^arn:aws:sns:us-east-1:\d{12}:[\w-]{1,256}(\.fifo)?$`)
	snsEntryID       = regexp.MustCompile(`^[\w-]{1,80}$`)
	snsFIFOID        = regexp.MustCompile(`^[!-~]{1,128}$`)
	snsAttributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
)

type snsRequest struct {
	action, arn string
	ids         []string // of a batch's entries
	messages    []SNSMessage
	size        int
}

func readSNSRequest(form url.Values) *snsRequest {
	r := &snsRequest{action: form.Get("Action"), arn: form.Get("TopicArn")}
	for i := 1; ; i++ {
		prefix := "PublishBatchRequestEntries.member." + strconv.Itoa(i) + "."
		if !form.Has(prefix+"Id") && !form.Has(prefix+"Message") {
			return r
		}
		r.ids = append(r.ids, form.Get(prefix+"Id"))
		r.readMessage(form, prefix)
	}
}

func (r *snsRequest) readMessage(form url.Values, prefix string) {
	m := SNSMessage{
		Body: form.Get(prefix + "Message"), Attributes: map[string]string{},
		GroupID: form.Get(prefix + "MessageGroupId"), DeduplicationID: form.Get(prefix + "MessageDeduplicationId"),
	}
	r.size += len(m.Body)
	for i := 1; ; i++ {
		entry := prefix + "MessageAttributes.entry." + strconv.Itoa(i) + "."
		if !form.Has(entry + "Name") {
			break
		}
		name, value := form.Get(entry+"Name"), form.Get(entry+"Value.StringValue")
		m.Attributes[name] = value
		r.size += len(name) + len(form.Get(entry+"Value.DataType")) + len(value)
	}
	r.messages = append(r.messages, m)
}

func (r *snsRequest) check(topicExists bool) SNSFault {
	switch {
	case r.action != "PublishBatch":
		return SNSFault{Code: "InvalidAction", Text: "Only PublishBatch is played"}
	case !snsARN.MatchString(r.arn): // another region's is no better than a malformed one
		return invalidParameter("TopicArn")
	case !topicExists:
		return SNSFault{Code: "NotFound", Text: "Topic does not exist", Status: http.StatusNotFound}
	case len(r.messages) == 0:
		return SNSFault{Code: "EmptyBatchRequest", Text: "The batch has no entries"}
	case len(r.messages) > snsMaxEntries:
		return SNSFault{Code: "TooManyEntriesInBatchRequest", Text: "The batch has more than 10 entries"}
	case r.size > snsMaxBytes:
		return SNSFault{Code: "BatchRequestTooLong", Text: "The messages together are over the limit"}
	}
	for _, m := range r.messages {
		if fault := m.check(strings.HasSuffix(r.arn, ".fifo")); fault.Code != "" {
			return fault
		}
	}
	return r.checkIDs()
}

func (r *snsRequest) checkIDs() SNSFault {
	seen := map[string]bool{}
	for _, id := range r.ids {
		if !snsEntryID.MatchString(id) {
			return SNSFault{Code: "InvalidBatchEntryId", Text: "An entry's id is ill-formed"}
		}
		if seen[id] {
			return SNSFault{Code: "BatchEntryIdsNotDistinct", Text: "Two entries have the same id"}
		}
		seen[id] = true
	}
	return SNSFault{}
}

func (m SNSMessage) check(fifo bool) SNSFault {
	switch {
	case m.Body == "":
		return invalidParameter("Empty message")
	case !utf8.ValidString(m.Body):
		return invalidParameter("Message body is not UTF-8")
	case (fifo || m.GroupID != "") && !snsFIFOID.MatchString(m.GroupID):
		return invalidParameter("MessageGroupId")
	case fifo && !snsFIFOID.MatchString(m.DeduplicationID), !fifo && m.DeduplicationID != "":
		return invalidParameter("MessageDeduplicationId")
	}
	for name, value := range m.Attributes {
		if value == "" || !snsAttributeName.MatchString(name) {
			return SNSFault{Code: "ParameterValueInvalid", Text: "A message attribute is empty or has an ill-formed name"}
		}
	}
	return SNSFault{}
}

func invalidParameter(text string) SNSFault {
	return SNSFault{Code: "InvalidParameter", Text: "Invalid parameter: " + text}
}
