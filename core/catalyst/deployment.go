package catalyst

import (
	"errors"
	"fmt"
)

const (
	maxPointers  = 10_000
	maxAuthLinks = 100
)

// Deployment is a server's announcement of an entity.
type Deployment struct {
	ID, Type  string // Type is any text but the empty one
	Pointers  []string
	Time      int64  // the entity's own
	LocalTime int64  // when this server took it; 0 in a snapshot
	Raw       []byte // the row as served, owned by the caller
}

// row holds the fields that both kinds of announcement have. Signatures are
// not checked, so a link of the auth chain need only be an object.
type row struct {
	ID        string           `json:"entityId"`
	Type      string           `json:"entityType"`
	Pointers  capped[string]   `json:"pointers"`
	AuthChain capped[struct{}] `json:"authChain"`
	Time      *float64         `json:"entityTimestamp"`
	LocalTime *float64         `json:"localTimestamp"`
}

// parseRow keeps raw. A delta is a row of the pointer changes.
func parseRow(raw []byte, delta bool) (Deployment, error) {
	var r row
	r.Pointers.limit, r.AuthChain.limit = maxPointers, maxAuthLinks
	err := decode(raw, &r)
	if err == nil {
		err = r.check()
	}
	d := Deployment{ID: r.ID, Type: r.Type, Pointers: r.Pointers.items, Raw: raw}
	if err == nil {
		d.Time, err = timestamp("entityTimestamp", r.Time)
	}
	if err == nil && delta {
		d.LocalTime, err = timestamp("localTimestamp", r.LocalTime)
	}
	if err != nil && ValidHash(r.ID) {
		err = fmt.Errorf("entity %s: %w", r.ID, err)
	}
	return d, err
}

func (r *row) check() error {
	switch {
	case !ValidHash(r.ID):
		return fmt.Errorf("entityId %.80q is not a content hash", r.ID)
	case r.Type == "":
		return errors.New("entityType is missing")
	case len(r.Pointers.items) == 0:
		return errors.New("pointers is missing or empty")
	case len(r.AuthChain.items) == 0:
		return errors.New("authChain is missing or empty")
	}
	return nil
}
