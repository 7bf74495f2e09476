#include <tools/profiler/core/processes.cuh>
#include <tools/profiler/device/device.cuh>

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <atomic>
#include <csignal>
#include <iostream>

namespace kittens::profiler::detail {
namespace {

[[noreturn]] void fail_with_errno(const std::string& doing) {
    throw std::runtime_error(doing + ": " + strerror(errno));
}

/// A forked process that writes lines to a pipe. It does not outlive this object, or this process.
class child {
public:
    explicit child(const std::function<void(int pipe)>& body) {
        int ends[2];
        if (pipe(ends) != 0) fail_with_errno("cannot make a pipe");
        fflush(nullptr);
        id_ = fork();
        if (id_ < 0) fail_with_errno("cannot start a worker");
        if (id_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            dup2(STDERR_FILENO, STDOUT_FILENO);  // what a kernel prints must not land among the results
            close(ends[0]);
            [&]() noexcept { body(ends[1]); }();
            fflush(nullptr);
            _exit(0);
        }
        close(ends[1]);
        pipe_ = ends[0];
    }
    child(const child&) = delete;
    child& operator=(const child&) = delete;
    ~child() {
        if (id_ > 0) stop();
        close(pipe_);
    }

    enum class news { line, silence, end };

    /// With a negative limit, it waits for ever.
    news read_line(std::string& line, int limit_ms) {
        while (unread_.find('\n') == std::string::npos) {
            pollfd watched{pipe_, POLLIN, 0};
            const int ready = poll(&watched, 1, limit_ms);
            if (ready == 0) return news::silence;
            if (ready < 0) continue;
            char bytes[4096];
            const ssize_t count = read(pipe_, bytes, sizeof(bytes));
            if (count <= 0) return news::end;
            unread_.append(bytes, count);
        }
        line = unread_.substr(0, unread_.find('\n'));
        unread_.erase(0, line.size() + 1);
        return news::line;
    }

    /// Says how it ended.
    std::string stop() {
        int state = 0;
        kill(id_, SIGKILL);
        waitpid(std::exchange(id_, 0), &state, 0);
        if (WIFSIGNALED(state)) return std::string("the worker died: ") + strsignal(WTERMSIG(state));
        return "the worker exited with status " + std::to_string(WEXITSTATUS(state));
    }

private:
    pid_t id_ = 0;
    int pipe_ = -1;
    std::string unread_;
};

int usable_cores() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

void compile_in_parallel(const request& asked, const std::map<std::string, recipe>& by_source) {
    struct tally {
        std::atomic<size_t> taken = 0, done = 0;
    };
    void* const memory = mmap(nullptr, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail_with_errno("cannot share memory with workers");
    const std::shared_ptr<tally> shared(new (memory) tally, [](tally* old) { munmap(old, sizeof(tally)); });
    const auto compile = [&](int /*pipe*/) {
        for (size_t index = 0; (index = shared->taken++) < by_source.size(); ++shared->done) {
            try {
                std::next(by_source.begin(), static_cast<long>(index))->second.compile(asked.build);
            } catch (const std::exception&) {
                continue;
            }
        }
    };
    std::vector<std::unique_ptr<child>> workers(
        std::min<size_t>(asked.jobs > 0 ? asked.jobs : usable_cores(), by_source.size()));
    for (auto& worker : workers) worker = std::make_unique<child>(compile);
    for (const auto& worker : workers) {
        for (std::string line; worker->read_line(line, 250) != child::news::end;) {
            show_progress("compiled " + std::to_string(shared->done) + " of " + std::to_string(by_source.size()));
        }
    }
}

void worker_link::send(const std::string& channel, const row& message) const {
    if (dprintf(pipe_, "%s %s\n", channel.c_str(), to_json(message).c_str()) < 0) _exit(1);
}

size_t worker_link::already_sent(const std::string& channel) const {
    return sent_.contains(channel) ? sent_.at(channel) : 0;
}

std::string worker_link::attempt(const std::string& step, const std::function<void()>& work) const {
    if (failures_.contains(step)) return failures_.at(step);
    std::string failure;
    send("begin", step);
    try {
        work();
    } catch (const std::exception& error) {
        failure = error.what();
        if (!device::is_usable()) {
            send("fault", failure);
            _exit(1);
        }
    }
    send("end", step);
    return failure;
}

void require_device() {
    sweep::run(
        1, 0, [](size_t /*shape*/, const worker_link& /*link*/) {}, nullptr);
}

void sweep::run(size_t shapes, int timeout_seconds, const work_function& work, const receive_function& receive) {
    worker_link link;
    for (size_t shape = 0; shape < shapes;) {
        child worker([&](int pipe) {
            link.pipe_ = pipe;
            try {
                device::name();
                for (; shape < shapes; ++shape, link.failures_.clear(), link.sent_.clear()) {
                    work(shape, link);
                    fflush(nullptr);
                    link.send("next", nullptr);
                }
            } catch (const std::exception& error) {
                link.send("fatal", error.what());
            }
        });
        std::string line, step, failure;
        while (shape < shapes && failure.empty()) {
            const child::news news = worker.read_line(line, step.empty() ? -1 : 1000 * timeout_seconds);
            if (news == child::news::silence) {
                failure = "it did not end in " + std::to_string(timeout_seconds) + " s (--timeout), and was stopped";
            }
            if (news == child::news::end) failure = worker.stop();
            if (news != child::news::line) break;

            const std::string channel = line.substr(0, line.find(' '));
            const row message = row::parse(line.substr(channel.size()));
            if (channel == "fatal") throw std::runtime_error(message.get<std::string>());
            if (channel == "begin") {
                step = message.get<std::string>();
                show_progress("shape " + std::to_string(shape + 1) + " of " + std::to_string(shapes) + ": " + step);
            } else if (channel == "end") {
                step.clear();
            } else if (channel == "fault") {
                failure = message.get<std::string>();
            } else if (channel == "next") {
                ++shape, link.failures_.clear(), link.sent_.clear();
            } else {
                ++link.sent_[channel];
                receive(channel, message);
            }
        }
        if (!failure.empty() && step.empty()) throw std::runtime_error(failure);
        link.failures_[step] = failure;
    }
}

}  // namespace kittens::profiler::detail
