package standin

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
)

// Job is a JobManager's job. Its raw JSON is shared between copies and is only to be read.
type Job struct {
	ID                    string          `json:"id"`
	ResourceID            string          `json:"resourceId"`
	Version               string          `json:"version"`
	Type                  string          `json:"type"`
	Domain                string          `json:"domain"`
	Description           string          `json:"description"`
	Parameters            json.RawMessage `json:"parameters"`
	Status                string          `json:"status"`
	Percentage            int             `json:"percentage"`
	Reason                string          `json:"reason"`
	IsCleaned             bool            `json:"isCleaned"`
	Priority              int             `json:"priority"`
	Created               time.Time       `json:"created"`
	Updated               time.Time       `json:"updated"`
	ExpirationDate        time.Time       `json:"expirationDate,omitzero"`
	InternalID            string          `json:"internalId,omitempty"`
	ProducerName          string          `json:"producerName,omitempty"`
	ProductName           string          `json:"productName,omitempty"`
	ProductType           string          `json:"productType,omitempty"`
	AdditionalIdentifiers string          `json:"additionalIdentifiers,omitempty"`

	TaskCount       int    `json:"taskCount"`
	PendingTasks    int    `json:"pendingTasks"`
	InProgressTasks int    `json:"inProgressTasks"`
	CompletedTasks  int    `json:"completedTasks"`
	FailedTasks     int    `json:"failedTasks"`
	ExpiredTasks    int    `json:"expiredTasks"`
	AbortedTasks    int    `json:"abortedTasks"`
	Tasks           []Task `json:"tasks,omitempty"`

	Body    json.RawMessage `json:"-"` // the request that made it
	Updates []JobUpdate     `json:"-"`
}

// JobUpdate records a PUT, with the job's status and number of tasks just after it.
type JobUpdate struct {
	Body      json.RawMessage
	Status    string
	TaskCount int
}

func (j *Job) active() bool {
	return j.Status == "Pending" || j.Status == "In-Progress" || j.Status == "Suspended"
}

func (j *Job) identity() [4]string {
	return [4]string{j.ResourceID, j.Version, j.Type, j.AdditionalIdentifiers}
}

// view returns a copy with its counters filled in.
func (j *Job) view(withTasks bool) Job {
	v, count := *j, map[string]int{}
	for i := range j.Tasks {
		count[j.Tasks[i].Status]++
	}
	v.TaskCount, v.PendingTasks, v.InProgressTasks = len(j.Tasks), count["Pending"], count["In-Progress"]
	v.CompletedTasks, v.FailedTasks, v.ExpiredTasks, v.AbortedTasks = count["Completed"], count["Failed"], count["Expired"], count["Aborted"]
	v.Tasks, v.Updates = nil, slices.Clone(j.Updates)
	if withTasks {
		v.Tasks = slices.Clone(j.Tasks)
	}
	return v
}

func (m *JobManager) createJob(_ *Job, _ *http.Request, body []byte) answer {
	now := time.Now().UTC()
	request := struct {
		Job
		Tasks []json.RawMessage `json:"tasks"`
	}{Job: Job{ID: uuid.NewString(), Status: "Pending", Priority: 1000, Created: now, Updated: now, Body: body}}
	if err := newJob.read(body, &request); err != nil {
		return badBody(err)
	}
	job := &request.Job
	var err error
	if job.Tasks, err = job.readTasks(request.Tasks); err != nil {
		return badBody(err)
	}
	if job.active() && slices.ContainsFunc(m.jobs, func(other *Job) bool { return other.active() && other.identity() == job.identity() }) {
		return refusal(http.StatusConflict, "an active job has this resource, version and type")
	}
	m.jobs, m.byID[job.ID] = append(m.jobs, job), job
	return answer{http.StatusCreated, map[string]any{"id": job.ID}}
}

type search struct {
	Domain, InternalID *string
	Types, Statuses    []string
	ShouldReturnTasks  bool
}

func (s search) finds(j *Job) bool {
	return (s.Domain == nil || *s.Domain == j.Domain) && (s.InternalID == nil || *s.InternalID == j.InternalID) &&
		(len(s.Types) == 0 || slices.Contains(s.Types, j.Type)) &&
		(len(s.Statuses) == 0 || slices.Contains(s.Statuses, j.Status))
}

func (m *JobManager) findJobs(_ *Job, _ *http.Request, body []byte) answer {
	var s search
	if err := jobSearch.read(body, &s); err != nil {
		return badBody(err)
	}
	found := []Job{}
	for _, job := range m.jobs {
		if s.finds(job) {
			found = append(found, job.view(s.ShouldReturnTasks))
		}
	}
	return answer{http.StatusOK, found}
}

func getJob(job *Job, r *http.Request, _ []byte) answer {
	return answer{http.StatusOK, job.view(r.URL.Query().Get("shouldReturnTasks") == "true")}
}

func updateJob(job *Job, _ *http.Request, body []byte) answer {
	changed := *job
	changed.Parameters = slices.Clone(job.Parameters) // decoding writes over it
	if err := jobChange.read(body, &changed); err != nil {
		return badBody(err)
	}
	*job = changed
	job.Updated, job.Updates = time.Now().UTC(), append(job.Updates, JobUpdate{body, job.Status, len(job.Tasks)})
	return success("JOB_UPDATED")
}

func abortJob(job *Job, _ *http.Request, _ []byte) answer {
	if job.Status == "Completed" || job.Status == "Aborted" {
		return refusal(http.StatusBadRequest, "the job is %s", job.Status)
	}
	job.Status, job.Updated = "Aborted", time.Now().UTC()
	for i := range job.Tasks {
		if task := &job.Tasks[i]; task.Status == "Pending" {
			task.Status = "Aborted"
		}
	}
	return success("JOB_ABORTED")
}

func resetJob(job *Job, _ *http.Request, body []byte) answer {
	if err := jobReset.read(body, &struct{}{}); err != nil {
		return badBody(err)
	}
	if job == nil || job.IsCleaned || (job.Status != "Failed" && job.Status != "Suspended") {
		return refusal(http.StatusBadRequest, "the job is not resettable")
	}
	job.Status, job.Updated, job.ExpirationDate = "In-Progress", time.Now().UTC(), time.Time{}
	for i := range job.Tasks {
		if task := &job.Tasks[i]; task.Status == "Failed" || task.Status == "Expired" || task.Status == "Aborted" {
			task.Status, task.Attempts, task.Percentage, task.Reason = "Pending", 0, 0, ""
		}
	}
	return success("JOB_RESET")
}

// Task is a task of a JobManager's job.
type Task struct {
	ID          string          `json:"id"`
	JobID       string          `json:"jobId"`
	Type        string          `json:"type"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Status      string          `json:"status"`
	Percentage  int             `json:"percentage"`
	Reason      string          `json:"reason"`
	Attempts    int             `json:"attempts"`
	Resettable  bool            `json:"resettable"`
	Created     time.Time       `json:"created"`
	Updated     time.Time       `json:"updated"`

	Body json.RawMessage `json:"-"` // the request that made it
}

// Paths returns the paths of a copying task, and none for any other.
func (t Task) Paths() []string {
	var parameters struct{ Paths []string }
	if json.Unmarshal(t.Parameters, &parameters) != nil {
		return nil
	}
	return parameters.Paths
}

func (j *Job) readTasks(bodies []json.RawMessage) ([]Task, error) {
	tasks, now := make([]Task, len(bodies)), time.Now().UTC()
	for i, body := range bodies {
		tasks[i] = Task{ID: uuid.NewString(), JobID: j.ID, Status: "Pending", Resettable: true, Created: now, Updated: now, Body: body}
		if err := newTask.read(body, &tasks[i]); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func createTask(job *Job, _ *http.Request, body []byte) answer {
	tasks, err := job.readTasks([]json.RawMessage{body})
	if err != nil {
		return badBody(err)
	}
	job.Tasks = append(job.Tasks, tasks...)
	return answer{http.StatusCreated, map[string]any{"id": tasks[0].ID}}
}

// listTasks gives the newest first, since a client may rely on no order.
func listTasks(job *Job, r *http.Request, _ []byte) answer {
	tasks, bare := []Task{}, r.URL.Query().Get("shouldExcludeParameters") == "true"
	if job == nil {
		return answer{http.StatusOK, tasks}
	}
	for _, task := range slices.Backward(job.Tasks) {
		if bare {
			task.Parameters = nil
		}
		tasks = append(tasks, task)
	}
	return answer{http.StatusOK, tasks}
}

func updateTask(job *Job, r *http.Request, body []byte) answer {
	i := slices.IndexFunc(job.Tasks, func(task Task) bool { return task.ID == r.PathValue("taskId") })
	if i < 0 {
		return refusal(http.StatusNotFound, "no such task")
	}
	changed := job.Tasks[i]
	changed.Parameters, changed.Updated = slices.Clone(changed.Parameters), time.Now().UTC() // decoding writes over it
	if err := taskChange.read(body, &changed); err != nil {
		return badBody(err)
	}
	job.Tasks[i] = changed
	return success("TASK_UPDATED")
}

func deleteTask(job *Job, r *http.Request, _ []byte) answer {
	i := slices.IndexFunc(job.Tasks, func(task Task) bool { return task.ID == r.PathValue("taskId") })
	if i < 0 {
		return refusal(http.StatusNotFound, "no such task")
	}
	job.Tasks = slices.Delete(job.Tasks, i, i+1)
	return success("TASK_DELETED")
}
