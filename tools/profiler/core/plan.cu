// Describing a workload.
#include <kittens/base/math.cuh>
#include <tools/profiler/core/names.cuh>
#include <tools/profiler/core/plan.cuh>
#include <tools/profiler/device/device.cuh>

#include <algorithm>

namespace kittens::profiler {
namespace detail {
namespace {

std::shared_ptr<array_state> add_array(plan& to, array_state::use used_as, dtype type, const indices& extents) {
    double count = 1;
    std::vector<std::string> axes;
    for (const int64_t extent : extents) {
        count *= static_cast<double>(std::max<int64_t>(extent, 0));
        axes.push_back(std::to_string(extent));
    }
    if (count < 1 || count > 0x1p40) {
        throw usage_error("an array is [" + joined(axes) + "]; it must have 1 to 2^40 elements");
    }
    auto state = std::make_shared<array_state>();
    state->used_as = used_as;
    state->type = type;
    state->extents = extents;
    state->count = static_cast<int64_t>(count);
    to.bytes += count * size_of(type);
    to.arrays.push_back(state);
    return state;
}

void require_identifier(const std::string& name) {
    const auto allowed = [](char letter) { return std::islower(letter) || std::isdigit(letter) || letter == '_'; };
    if (!name.empty() && std::islower(name[0]) && std::all_of(name.begin(), name.end(), allowed)) return;
    throw usage_error("the name \"" + name + "\" must be a lower-case letter, then such letters, digits or _");
}

std::vector<std::string> names_in(const settings& all) {
    std::vector<std::string> names;
    for (const setting& one : all) {
        require_identifier(one.name);
        names.push_back(one.name);
    }
    return names;
}

}  // namespace

int64_t plan::number(const std::string& name) const {
    const auto found = values.find(name);
    if (found == values.end()) throw usage_error("the operation has no size called \"" + name + "\"");
    return std::stoll(found->second);
}

std::vector<int> plan::values_of(const std::string& name, std::vector<int> usual) const {
    for (const filter& one : filters) {
        if (one.name == name) usual.insert(usual.end(), one.values.begin(), one.values.end());
    }
    std::sort(usual.begin(), usual.end());
    usual.erase(std::unique(usual.begin(), usual.end()), usual.end());
    return usual;
}

array plan::input(dtype type, const indices& extents, normal distribution) {
    const auto state = add_array(*this, array_state::use::input, type, extents);
    state->distribution = distribution;
    return array(state);
}

array plan::table(const std::vector<int>& numbers) {
    const auto state = add_array(*this, array_state::use::table, dtype::int32, {std::ssize(numbers)});
    state->table = numbers;
    return array(state);
}

array plan::output(dtype type, const indices& extents, reference_function reference, int samples,
                   const std::vector<element_range>& written) {
    const auto state = add_array(*this, array_state::use::output, type, extents);
    state->samples = reference ? samples : 0;
    state->reference = std::move(reference);
    state->written = written.empty() ? std::vector<element_range>{{0, state->count}} : written;
    return array(state);
}

int64_t value_in(const settings& configuration, const std::string& name) {
    const auto named = [&](const setting& one) { return one.name == name; };
    return std::find_if(configuration.begin(), configuration.end(), named)->value;
}

std::string to_text(const settings& configuration) {
    std::vector<std::string> parts;
    for (const setting& one : configuration) parts.push_back(one.name + "=" + std::to_string(one.value));
    return joined(parts, " ");
}

int main_for_operation(int argc, char** argv, const operation& subject, bool traced) {
    operation_family family{subject.name, "", {}, {}};
    family.describe = [&](plan& described) {
        workload load(described);
        subject.describe(load);
        if (described.variants.empty()) throw usage_error(subject.name + " adds no configuration; it needs one");
        if (family.setting_names.empty()) family.setting_names = names_in(described.variants[0].configuration);
        for (const variant& added : described.variants) {
            if (names_in(added.configuration) == family.setting_names) continue;
            throw usage_error("the configuration \"" + to_text(added.configuration) + "\" must set " +
                              joined(family.setting_names) + ", in that order, as the first does");
        }
    };
    try {
        plan usual;
        for (const setting& size : subject.sizes) {
            require_identifier(size.name);
            family.parameters.push_back({size.name, "A size", std::to_string(size.value), {}, 0});
            usual.values[size.name] = std::to_string(size.value);
        }
        family.describe(usual);  // which finds the settings' names
    } catch (const usage_error& error) {
        fprintf(stderr, "%s: %s\n", subject.name.c_str(), error.what());
        return 2;
    }
    return main_for_program(argc, argv, {{family}, traced});
}

}  // namespace detail

tensor array::operator[](call which) const {
    if (state_ == nullptr) return {};
    const bool rotates = state_->used_as == detail::array_state::use::input;
    tensor result;
    result.data = state_->memory.get() + (rotates ? which.copy * state_->copy_bytes : 0);
    result.type = state_->type;
    result.rank = static_cast<int>(state_->extents.size());
    int64_t stride = 1;
    for (int axis = result.rank - 1; axis >= 0; --axis) {
        result.extents[axis] = state_->extents[axis];
        result.strides[axis] = stride;
        stride *= result.extents[axis];
    }
    return result;
}

double array::at(std::initializer_list<int64_t> index) const {
    const detail::array_state& state = *state_;
    bool inside = index.size() == state.extents.size() && !(state.pool.empty() && state.table.empty());
    int64_t flat = 0;
    for (size_t axis = 0; inside && axis < index.size(); ++axis) {
        inside = index.begin()[axis] >= 0 && index.begin()[axis] < state.extents[axis];
        flat = flat * state.extents[axis] + index.begin()[axis];
    }
    if (!inside) throw std::out_of_range("array::at takes an element of an input, from within a reference function");
    if (state.pool.empty()) return state.table[flat];
    return state.pool[detail::device::pool_index(state.seed, flat)];
}

int64_t workload::size(const std::string& name) const { return plan_.number(name); }
typed_array<const int, 1> workload::table(const std::vector<int>& values) { return {plan_.table(values)}; }
void workload::set_flops(double flops) { plan_.flops = flops; }
void workload::add(settings configuration, start_function start) {
    plan_.variants.push_back({.configuration = std::move(configuration), .prebuilt = std::move(start)});
}
array workload::add_input(dtype type, const indices& extents, normal values) {
    return plan_.input(type, extents, values);
}
array workload::add_output(dtype type, const indices& extents, reference_function reference) {
    return plan_.output(type, extents, std::move(reference));
}

}  // namespace kittens::profiler
