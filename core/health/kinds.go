package health

// Severity says how bad a problem is. The worse sorts first.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Kind classes problems. The API and the metrics give its name, so that never changes.
type Kind struct {
	Name     string
	Severity Severity
	Public   bool // a visitor may see it
}

// The kinds.
var (
	TasksStopped = Kind{"tasks_stopped", Warning, true}
	TaskFailed   = Kind{"task_failed", Error, true}
	TaskBehind   = Kind{"task_behind", Warning, true}
	TaskUnbuilt  = Kind{"task_unbuilt", Warning, true}
	TaskQueued   = Kind{"task_queued", Warning, true}
	TaskUnstored = Kind{"task_unstored", Warning, true}
	DiffsFailing = Kind{"daily_diffs_failing", Warning, true}

	SyncFailed = Kind{"sync_failed", Error, false}

	CatalystFailing   = Kind{"catalyst_failing", Error, false}
	DeploymentsParked = Kind{"deployments_parked", Warning, false}
	DeploymentsHeld   = Kind{"deployments_held", Warning, false}
	DeploymentsLate   = Kind{"deployments_late", Warning, false}

	DestinationPaused  = Kind{"destination_paused", Error, false}
	DestinationRemoved = Kind{"destination_removed", Error, false}
	MessagesParked     = Kind{"messages_parked", Warning, false}
	MessagesLate       = Kind{"messages_late", Warning, false}

	AccessSuspended = Kind{"access_suspended", Error, false}
	DiskLow         = Kind{"disk_low", Error, false}
	NodesDiffer     = Kind{"nodes_differ", Warning, false}

	// Hidden comes only from ForVisitor.
	Hidden = Kind{"hidden", Warning, true}
)

// Kinds is all that State.Problems can give.
var Kinds = []Kind{
	TasksStopped, TaskFailed, TaskBehind, TaskUnbuilt, TaskQueued, TaskUnstored, DiffsFailing, SyncFailed,
	CatalystFailing, DeploymentsParked, DeploymentsHeld, DeploymentsLate,
	DestinationPaused, DestinationRemoved, MessagesParked, MessagesLate, AccessSuspended, DiskLow, NodesDiffer,
}
