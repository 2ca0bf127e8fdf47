"""Rebuilds payloads with slackblocks, whose reading of Slack's limits is not ours. It raises on a breach."""

import slackblocks as sb


def check_message(payload):
    sb.Message(
        "C1", text=payload.get("text", ""), blocks=[_block(b) for b in payload.get("blocks", [])]
    ).to_dict()


def check_view(view):
    blocks = [_block(block) for block in view["blocks"]]
    sb.ModalView(_text(view["title"]), blocks, close=_text(view["close"])).to_dict()


def _text(text):
    return sb.Text.from_dict(text)


def _option(option):
    return sb.Option(_text(option["text"]), option["value"])


def _control(control):
    action_id = control["action_id"]
    if control["type"] == "button":
        extras = {key: control.get(key) for key in ("url", "value", "style")}
        return sb.Button(_text(control["text"]), action_id, **extras)
    options = [_option(option) for option in control["options"]]
    if control["type"] == "overflow":
        return sb.OverflowMenu(action_id, options)
    return sb.StaticSelectMenu(action_id, options, initial_option=_option(control["initial_option"]))


def _rich(part):
    if part["type"] == "rich_text_list":
        return sb.RichTextList(part["style"], [_rich(one) for one in part["elements"]])
    kind = {"rich_text_section": sb.RichTextSection, "rich_text_preformatted": sb.RichTextCodeBlock}[
        part["type"]
    ]
    return kind([sb.RichText(span["text"], **span.get("style", {})) for span in part["elements"]])


def _block(block):
    match block["type"]:
        case "header":
            return sb.HeaderBlock(_text(block["text"]))
        case "divider":
            return sb.DividerBlock()
        case "context":
            return sb.ContextBlock([_text(text) for text in block["elements"]])
        case "section":
            accessory = _control(block["accessory"]) if "accessory" in block else None
            return sb.SectionBlock(_text(block["text"]), accessory=accessory)
        case "actions":
            return sb.ActionsBlock([_control(control) for control in block["elements"]])
        case "image":
            return sb.ImageBlock(
                alt_text=block["alt_text"], slack_file=sb.SlackFile(None, block["slack_file"]["id"])
            )
        case "rich_text":
            return sb.RichTextBlock([_rich(part) for part in block["elements"]])
        case "table":
            rows = [[_rich(cell["elements"][0]) for cell in row] for row in block["rows"]]
            return sb.TableBlock(rows, [sb.ColumnSettings(**column) for column in block["column_settings"]])
    raise AssertionError(f"no independent check for a {block['type']} block")
