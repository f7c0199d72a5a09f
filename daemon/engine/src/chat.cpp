// llama.cpp's chat layer behind one C function: JSON in, JSON out, and no exception gets through.

#include <cstdlib>
#include <cstring>

#include "chat.h"
#include "common.h"

namespace {

struct chat {
    common_chat_templates_ptr templates;
    // For the reply to the prompt that was last rendered.
    common_chat_parser_params parser;
};

common_json load(chat & state, const common_json & request) {
    state.templates = common_chat_templates_init(
        nullptr, request.at("template").get<std::string>(), request.at("bos").get<std::string>(), request.at("eos").get<std::string>());
    auto capabilities = common_chat_templates_get_caps(state.templates.get());
    auto reply = common_json::object();
    reply["tools"] = capabilities["supports_tools"] && capabilities["supports_tool_calls"];
    reply["thinking"] = common_chat_templates_support_enable_thinking(state.templates.get());
    return reply;
}

common_json render(chat & state, const common_json & request) {
    common_chat_templates_inputs inputs;
    inputs.messages = common_chat_msgs_parse_oaicompat(request.at("messages"));
    inputs.tools = common_chat_tools_parse_oaicompat(request.at("tools"));
    inputs.enable_thinking = request.at("think").get<bool>();
    inputs.json_schema = request.at("schema").get<std::string>();
    if (const auto effort = request.at("effort").get<std::string>(); !effort.empty()) {
        inputs.chat_template_kwargs["reasoning_effort"] = '"' + effort + '"';
    }
    inputs.reasoning_format = COMMON_REASONING_FORMAT_DEEPSEEK;
    const auto rendered = common_chat_templates_apply(state.templates.get(), inputs);

    state.parser = common_chat_parser_params(rendered);
    state.parser.reasoning_format = inputs.reasoning_format;
    if (!rendered.parser.empty()) {
        state.parser.parser.load(rendered.parser);
    }

    std::vector<std::string> triggers;
    for (const auto & trigger : rendered.grammar_triggers) {
        switch (trigger.type) {
            case COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN: triggers.push_back(trigger.value); break;
            case COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL: triggers.push_back("^(?:" + trigger.value + ")$"); break;
            default: triggers.push_back(regex_escape(trigger.value)); break;
        }
    }
    auto reply = common_json::object();
    reply["prompt"] = rendered.prompt;
    reply["grammar"] = rendered.grammar;
    reply["lazy"] = rendered.grammar_lazy;
    reply["opening"] = rendered.generation_prompt;
    reply["triggers"] = triggers;
    reply["preserved"] = rendered.preserved_tokens;
    reply["stops"] = rendered.additional_stops;
    return reply;
}

common_json parse(chat & state, const common_json & request) {
    const auto message = common_chat_parse(request.at("text").get<std::string>(), request.at("partial").get<bool>(), state.parser);
    auto calls = common_json::array();
    for (const auto & call : message.tool_calls) {
        auto entry = common_json::object();
        entry["id"] = call.id;
        entry["name"] = call.name;
        entry["arguments"] = call.arguments;
        calls.push_back(entry);
    }
    auto reply = common_json::object();
    reply["text"] = message.content;
    reply["thinking"] = message.reasoning_content;
    reply["calls"] = calls;
    return reply;
}

}  // namespace

extern "C" {

void * wisp_chat_new() { return new chat(); }

void wisp_chat_free(void * state) { delete static_cast<chat *>(state); }

// Gives {"Ok": …} or {"Err": "…"}, to be freed with wisp_chat_free_reply.
char * wisp_chat_call(void * state, const char * request_text) {
    auto reply = common_json::object();
    try {
        const auto request = common_json::parse(request_text);
        const auto verb = request.at("verb").get<std::string>();
        const auto act = verb == "load" ? load : verb == "render" ? render : parse;
        const auto result = act(*static_cast<chat *>(state), request);
        reply["Ok"] = result;
    } catch (const std::exception & error) {
        reply["Err"] = std::string(error.what());
    } catch (...) {
        reply["Err"] = std::string("an unknown error");
    }
    return strdup(reply.dump_safe().c_str());
}

void wisp_chat_free_reply(char * reply) { free(reply); }

// Cores that are good for arithmetic: no second hardware threads, no efficiency cores.
int wisp_math_cores() { return common_cpu_get_num_math(); }
}
