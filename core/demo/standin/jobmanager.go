package standin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// The routes of a JobManager, as Intercept and Requests name them.
const (
	CreateJob  = "POST /jobs"
	FindJobs   = "POST /jobs/find"
	GetJob     = "GET /jobs/{jobId}"
	UpdateJob  = "PUT /jobs/{jobId}"
	AbortJob   = "POST /tasks/abort/{jobId}"
	ResetJob   = "POST /jobs/{jobId}/reset"
	CreateTask = "POST /jobs/{jobId}/tasks"
	ListTasks  = "GET /jobs/{jobId}/tasks"
	UpdateTask = "PUT /jobs/{jobId}/tasks/{taskId}"
	DeleteTask = "DELETE /jobs/{jobId}/tasks/{taskId}"
)

const maxJobManagerBody = 10 << 20

// JobManager plays MapColonies' Job Manager to a creator of jobs. Like the real
// one it refuses unknown fields, checks no change of status, and makes a second
// task when it is asked twice.
type JobManager struct {
	mux *http.ServeMux

	mu             sync.Mutex
	jobs           []*Job
	byID           map[string]*Job
	hooks          map[string]func(nth int) Fault
	requests       map[string]int
	inFlight, peak int // of CreateTask
}

// Fault is what goes wrong with one request. The zero value is nothing.
type Fault struct {
	Delay     time.Duration // wait before the work
	Refuse    int           // answer with this status, and do no work
	LoseReply bool          // do the work, then close the connection
	Hang      bool          // do the work, then stay silent until the client leaves
}

type answer struct {
	status int
	body   any
}

func refusal(status int, format string, args ...any) answer {
	return answer{status, map[string]string{"message": fmt.Sprintf(format, args...)}}
}

func success(code string) answer {
	return answer{http.StatusOK, map[string]string{"code": code + "_SUCCESSFULLY"}}
}

// action runs under the lock. The job is the one in the path, if there is one.
type action func(job *Job, r *http.Request, body []byte) answer

// NewJobManager returns one with no jobs.
func NewJobManager() *JobManager {
	m := &JobManager{mux: http.NewServeMux(), byID: map[string]*Job{}, hooks: map[string]func(int) Fault{}, requests: map[string]int{}}
	for route, act := range map[string]action{
		CreateJob: m.createJob, FindJobs: m.findJobs, GetJob: known(getJob), UpdateJob: known(updateJob),
		AbortJob: known(abortJob), ResetJob: resetJob,
		CreateTask: known(createTask), ListTasks: listTasks, UpdateTask: known(updateTask), DeleteTask: known(deleteTask),
	} {
		m.mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { m.serve(w, r, route, act) })
	}
	return m
}

func (m *JobManager) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.mux.ServeHTTP(w, r) }

// Intercept asks hook about each request to a route, counted from 1 since the
// start. Hooks run concurrently and may block. A nil hook mends the route.
func (m *JobManager) Intercept(route string, hook func(nth int) Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hooks[route] = hook
}

// Requests returns how many requests a route has had.
func (m *JobManager) Requests(route string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests[route]
}

// PeakTaskRequests returns the most CreateTask requests that were in flight at once.
func (m *JobManager) PeakTaskRequests() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peak
}

// Jobs returns copies of the jobs with their tasks, each in order of creation.
func (m *JobManager) Jobs() []Job {
	m.mu.Lock()
	defer m.mu.Unlock()
	jobs := make([]Job, len(m.jobs))
	for i, job := range m.jobs {
		jobs[i] = job.view(true)
	}
	return jobs
}

func (m *JobManager) serve(w http.ResponseWriter, r *http.Request, route string, act action) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxJobManagerBody+1))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	fault := m.arrive(route)
	time.Sleep(fault.Delay)
	status, reply := m.work(r, route, body, fault, act)
	if fault.Hang {
		<-r.Context().Done()
	}
	if fault.Hang || fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(reply)
}

func (m *JobManager) arrive(route string) Fault {
	m.mu.Lock()
	m.requests[route]++
	if route == CreateTask {
		m.inFlight++
		m.peak = max(m.peak, m.inFlight)
	}
	hook, nth := m.hooks[route], m.requests[route]
	m.mu.Unlock()
	if hook == nil {
		return Fault{}
	}
	return hook(nth)
}

// work stops counting the request as in flight before its client gets the reply, so
// that the peak is never too high.
func (m *JobManager) work(r *http.Request, route string, body []byte, fault Fault, act action) (int, []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if route == CreateTask {
		m.inFlight--
	}
	a := refusal(fault.Refuse, "refused by the stand-in")
	if fault.Refuse == 0 {
		if a = checkRequest(r, body); a.status == 0 {
			a = act(m.byID[r.PathValue("jobId")], r, body)
		}
	}
	reply, _ := json.Marshal(a.body) // of plain values and checked JSON
	return a.status, reply
}

func known(act action) action {
	return func(job *Job, r *http.Request, body []byte) answer {
		if job == nil {
			return refusal(http.StatusNotFound, "no such job")
		}
		return act(job, r, body)
	}
}
