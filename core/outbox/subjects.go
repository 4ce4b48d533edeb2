package outbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/core/db"
)

// subjectOf is what a delivery is about.
type subjectOf struct{ Event, Subject string }

// unsent returns the subjects' deliveries that have not been sent, oldest first for each.
func (o *Outbox) unsent(ctx context.Context, q db.Querier, event string, subjects []string) (all []Record, err error) {
	for some := range slices.Chunk(subjects, listLength) {
		args := []any{event}
		for _, subject := range some {
			args = append(args, subject)
		}
		records, err := o.records(ctx, q, `event = $1 AND state <> 'sent' AND subject IN (`+db.List(1, len(some))+`) ORDER BY id`, args...)
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// Delays returns "destination: reason" for each of the subjects that has a delivery
// which waits for a known reason.
func (o *Outbox) Delays(ctx context.Context, event string, subjects []string) (map[string]string, error) {
	records, err := o.unsent(ctx, o.db, event, subjects)
	delays := map[string]string{}
	for _, r := range records {
		if r.State == Waiting && r.Error != "" && delays[r.Subject] == "" {
			delays[r.Subject] = r.Destination + ": " + r.Error
		}
	}
	return delays, err
}

// notifyChanged tells the listeners where the subjects stand after an operator has
// retried or dismissed some of their deliveries.
func (o *Outbox) notifyChanged(ctx context.Context, tx *db.Tx, changed []subjectOf, at time.Time) error {
	for event, listener := range o.listeners {
		var subjects []string
		for _, c := range changed {
			if c.Event == event {
				subjects = append(subjects, c.Subject)
			}
		}
		for some := range slices.Chunk(subjects, listLength) {
			records, err := o.unsent(ctx, tx, event, some)
			if err == nil {
				err = listener(ctx, tx, resultsOf(some, records, at))
			}
			if err != nil {
				return fmt.Errorf("record what became of the subjects: %w", err)
			}
		}
	}
	return nil
}

// resultsOf counts a subject as parked while any of its deliveries is, and otherwise as
// dismissed while any is.
func resultsOf(subjects []string, unsent []Record, at time.Time) Results {
	results, dismissed := Results{Parked: map[string]string{}, At: at}, map[string]bool{}
	for _, r := range unsent {
		switch r.State {
		case Parked:
			results.Parked[r.Subject] = r.Destination + ": " + r.Error
		case Dismissed:
			dismissed[r.Subject] = true
		}
	}
	for _, subject := range subjects {
		switch _, parked := results.Parked[subject]; {
		case parked:
		case dismissed[subject]:
			results.Dismissed = append(results.Dismissed, subject)
		default:
			results.Retried = append(results.Retried, subject)
		}
	}
	return results
}
