package standin

import (
	"cmp"
	"crypto/rand"
	"encoding/xml"
	"net/http"
	"slices"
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
