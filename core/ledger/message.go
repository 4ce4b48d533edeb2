package ledger

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"freshet/core/catalyst"
	"freshet/core/outbox"
)

const messageType = "catalyst-deployment"

// convertedTypes are those that the deployment topic's consumer can use.
var convertedTypes = []string{"scene", "wearable", "emote"}

// asServed takes whatever JavaScript would, and respells nothing.
var asServed = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// object is a JSON object that keeps its order, which a map would lose.
type object []member

type member struct {
	name  string
	value any
}

func parseObject(raw []byte) (o object, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), asServed)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, cmp.Or(err, fmt.Errorf("%.20q is not a JSON object", raw))
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		o = append(o, member{name, value.Clone()})
	}
	return o, nil
}

// set leaves a member in its place, if it has one.
func (o object) set(name string, value any) object {
	named := func(m member) bool { return m.name == name }
	place := slices.IndexFunc(o, named)
	if place < 0 {
		place = len(o)
	}
	return slices.Insert(slices.DeleteFunc(o, named), place, member{name, value})
}

// MarshalJSONTo leaves out the members whose value is nil.
func (o object) MarshalJSONTo(encoder *jsontext.Encoder) error {
	err := encoder.WriteToken(jsontext.BeginObject)
	for _, m := range o {
		if m.value != nil {
			err = cmp.Or(err, encoder.WriteToken(jsontext.String(m.name)), json.MarshalEncode(encoder, m.value))
		}
	}
	return cmp.Or(err, encoder.WriteToken(jsontext.EndObject))
}

// withoutMetadata keeps only the place of a row's metadata, which can be large and
// is taken from the entity file.
func withoutMetadata(raw []byte) []byte {
	if !bytes.Contains(raw, []byte(`"metadata"`)) {
		return raw
	}
	row, err := parseObject(raw)
	if err != nil || !slices.ContainsFunc(row, func(m member) bool { return m.name == "metadata" }) {
		return raw
	}
	if slim, err := json.Marshal(row.set("metadata", jsontext.Value("null")), asServed); err == nil {
		return slim
	}
	return raw
}

// unsendable are the characters that SNS accepts and SQS then drops the message for.
var unsendable = strings.NewReplacer("\ufffe", `\ufffe`, "\uffff", `\uffff`)

// deliveries builds the messages of deployments-to-sqs, for those of the topics
// that the deployment goes to.
func (p pendingDeployment) deliveries(file catalyst.Entity, topics []string) (all []outbox.Delivery, err error) {
	entity, err := p.entity(file)
	if err != nil {
		return nil, err
	}
	message := outbox.Message{Event: Event, Subject: p.ID, ID: p.ID, Attributes: map[string]string{
		"type": messageType, "subType": p.Type, "priority": "1", "isMultiplayer": strconv.FormatBool(p.Type == "scene" && file.Multiplayer),
	}}
	if p.Generation > 0 {
		// A FIFO topic would swallow a replay with a known id, and a restore takes the generation back.
		message.ID += fmt.Sprintf("-%d-%.8s", p.Generation, rand.Text())
	}
	for _, topic := range topics {
		body := object{{"entity", entity}, {"contentServerUrls", p.Servers}}
		if topic == EventTopic {
			body = append(object{{"type", messageType}, {"subType", p.Type}}, body...)
		} else if !slices.Contains(convertedTypes, p.Type) {
			continue
		}
		encoded, err := json.Marshal(body, asServed)
		if err != nil {
			return nil, err
		}
		message.Body = []byte(unsendable.Replace(strings.ToValidUTF8(string(encoded), "\ufffd")))
		all = append(all, outbox.Delivery{Destination: topic, Message: message})
	}
	return all, nil
}

// entity is the announcing row, with the entity file's metadata.
func (p pendingDeployment) entity(file catalyst.Entity) (object, error) {
	entity, err := parseObject(p.Announcement)
	if p.Snapshot != "" {
		entity = entity.set("snapshotHash", p.Snapshot).set("servers", p.Servers)
	}
	if file.Metadata == nil {
		return entity.set("metadata", nil), err
	}
	return entity.set("metadata", jsontext.Value(file.Metadata)), err
}
