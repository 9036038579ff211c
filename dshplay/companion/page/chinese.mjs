// The controls' words in Chinese. english.mjs has the same keys.
import { code, spanIn } from "./markup.mjs";

const ACTIONS = { shutdown: "关机", sleep: "睡眠", reboot: "重启主机" };
const VERBS = { shutdown: "关机", sleep: "进入睡眠", reboot: "重启" };
const TURN_ENDS = { error: "出错了", aborted: "被中止了", blocked: "被拦截了", "max-tokens": "被截断了" };
const WAYS = { live: "，任务未受影响", reload: "，插件已重新加载", restart: "，服务已重启", start: "，服务已启动" };
const quoted = (title) => `“${title}”`;
const OWN_COMMAND = `在 ${code("dsh_power_policy")} 的 ${code("commands")} 中指定命令`;
const LOG_IN = `请打开 ${code("dshplay url")} 输出的地址。`;
const RESCUE = `在主机上运行 ${code("dshplay rescue")}，找出并停用出问题的部分。`;

/** A failure whose particulars only the keeper's English has. */
const withOriginal = (why, fix) => (failure) => ({
  why: why(failure),
  fix,
  original: [failure.message, failure.fix].filter(Boolean).join("\n"),
});
const rowFailed = withOriginal(({ subject }) => (subject ? `插件 ${code(subject)} 未能启动。` : "有插件未能启动。"), RESCUE);

export const chinese = {
  locale: () => "zh-CN",
  span: (seconds) => spanIn(seconds, seconds % 60 ? "分" : "分钟", "秒"),
  panel: "服务与电源",
  close: "关闭",
  cancel: "取消",
  cancelling: "正在取消…",
  dismiss: "知道了",
  original: "原始信息",

  // The harness
  stateLabel: (state) => `服务状态：${state}`,
  states: {
    connecting: "正在连接",
    online: "运行正常",
    restarting: "正在重启",
    changing: "正在应用变更",
    degraded: "运行异常",
    "not-restarted": "未能重启",
    held: "有任务待恢复",
    offline: "已离线",
    "no-keeper": "守护进程无响应",
    "signed-out": "登录已失效",
  },
  stateNotes: {
    connecting: "正在获取主机状态。",
    online: "重启会先等当前步骤完成，之后任务自动继续。",
    restarting: "先等当前步骤完成，重启后任务自动继续。",
    changing: "智能体可能会短暂暂停，随后自动继续。",
    degraded: "服务仍在运行，但智能体无法正常工作。",
    "not-restarted": "服务仍按原样运行。",
    held: "服务运行正常，有被中断的任务等你处理。",
    offline: "主机没有响应，恢复后本页会自动重连。",
    "no-keeper": "服务仍在运行，但守护进程没有响应，通常几秒内就会恢复。",
    "signed-out": `本页的登录已失效。${LOG_IN}`,
  },
  restart: "重启服务",
  notRestarted: "服务未能重启",
  restartCanBeRetried: "上次重启没有执行。现在情况已有变化，可以再试一次。",
  needsRestartByHand: "有一项变更需要退出并重新打开应用后才会生效。",
  filesLost: "重启后附件丢失",
  attachAgain: (names) => `浏览器未能保存 ${names.map(code).join("、")}，请重新添加。`,
  waitingFor: "正在等待",
  andMore: (count) => `另有 ${count} 项`,
  inSession: (what, title) => `${quoted(title)}中的${what}`,
  waits: {
    tool: (name) => `工具调用 ${code(name)}`,
    job: (command) => `后台任务 ${code(command)}`,
    terminal: (command) => `终端命令 ${code(command)}`,
    room: () => "任务写入磁盘（空间不足）",
    stream: () => "模型回复",
    compaction: () => "上下文压缩",
    step: () => "当前步骤",
    person: () => "审批或提问",
    turn: () => "本轮对话",
    goal: () => "目标",
    subagent: () => "子智能体",
    unknown_state: () => "任务（无法安全暂停）",
    silent: () => "服务恢复响应",
    unknown_protocol: () => "服务（配套插件的版本不匹配）",
    unseen: () => "服务恢复连接",
    resume: (title) => `${quoted(title)}中即将继续的任务`,
    change: () => "正在应用的变更",
    other_harness: () => "本机另一个实例退出",
    unseen_home: (home) => `位于 ${code(home)} 的实例恢复连接`,
    other_home: () => "本机其他实例中的任务",
    first_work: () => "任务开始",
    last_instant: () => "刚刚开始的任务",
  },

  // Paused and held work
  paused: "已暂停",
  pauses: {
    restart: "服务即将重启，之后会自动继续。",
    change: "正在应用变更，完成后会自动继续。",
    power: "主机即将执行电源操作，任务进度会保留。",
    neighbour: "本机另一个实例即将执行电源操作，任务进度会保留。",
    disk: "磁盘已满，腾出空间后会自动继续。",
  },
  heldWork: "待恢复的任务",
  held: "待恢复",
  resume: "恢复",
  resumeLabel: (title) => `恢复${quoted(title)}`,
  heldFor: {
    crashes: "执行此任务期间，服务反复崩溃。",
    age: "任务中断已久，未自动恢复。",
    "goal-age": "目标中断已久，未自动恢复。",
    "subagent-queue": "恢复排队的消息会唤醒子智能体。",
    failure: "自动恢复失败。",
    other: "任务被中断，未自动恢复。",
  },

  // The past
  lastChange: "最近变更",
  lastRestart: "最近重启",
  keptForLater: "已推迟",
  changes: {
    applied: (way) => `已生效${WAYS[way] ?? ""}`,
    undone: () => "未能生效，已撤销",
    rollback: () => "已回滚",
    "crash-rollback": () => "服务反复崩溃，已自动回滚",
  },
  postponed: "有一项变更在等待耗时任务结束",
  postponedFailed: `推迟的变更未能生效，详见 ${code("dshplay status")}`,

  // Power
  power: "电源",
  powerLabel: (action) => (action ? `电源：已预约${ACTIONS[action]}` : "电源"),
  powerFailedLabel: "电源：操作失败",
  actions: ACTIONS,
  actionNouns: ACTIONS,
  action: "操作",
  grace: "倒计时",
  arm: "预约",
  amend: "更新",
  armNote: "所有任务完成后开始倒计时，结束时执行。",
  armNoteWhileIdle: "当前没有任务在运行，预约后立即开始倒计时。",
  armed: (action) => `已预约${ACTIONS[action]}`,
  afterWork: (action, span) => `所有任务完成 ${span}后，主机将${VERBS[action]}。`,
  afterNextWork: (action, span) => `有新任务开始之前不会执行。新任务完成 ${span}后，主机将${VERBS[action]}。`,
  nowWaitsFor: (what) => `正在等待${what}。`,
  deadlineActs: (action, time) => `到 ${time} 即使任务未完成，也会${VERBS[action]}。`,
  deadlineSkips: (time) => `若到 ${time} 任务仍未完成，则跳过本次。`,
  onlyOnSuccess: (title) => `若${title ? `${quoted(title)}中的` : "有"}任务失败或被中止，预约将自动取消。`,
  misses: (title, time) => `将错过定时任务${quoted(title)}（${time}）。`,
  nextScheduled: (action, time) => `下次定时${ACTIONS[action]}：${time}。`,
  powerFailed: (action) => (action ? `未能${action === "sleep" ? VERBS.sleep : ACTIONS[action]}` : "电源操作失败"),
  notArmed: "无法预约",
  endings: {
    "carried-out": (action) => `已执行${ACTIONS[action]}`,
    cancelled: (action) => `已取消${ACTIONS[action]}`,
    disarmed: (action) => `已自动取消${ACTIONS[action]}`,
    skipped: (action) => `已跳过本次${ACTIONS[action]}`,
    void: (action) => `${ACTIONS[action]}预约已失效`,
  },
  endingCauses: {
    disarmed: (title, turnEnd) => `${quoted(title)}中的任务${TURN_ENDS[turnEnd]}，主机将保持运行。`,
    skipped: () => "到截止时间时仍有任务在运行。",
    void: () => "预约之后，主机重启或睡眠过。",
  },

  // The countdown
  about: { shutdown: "主机即将关机", sleep: "主机即将进入睡眠", reboot: "主机即将重启" },
  workHasFinished: "所有任务已完成。",
  deadlineIsNear: "即将到达截止时间，进行中的任务会先暂停。",
  draining: "正在暂停智能体。",
  acting: { shutdown: "正在关机", sleep: "正在进入睡眠", reboot: "正在重启主机" },
  actingNote: "任务进度已保存。",
  gone: (action, isConfirmed) => (isConfirmed ? `主机已${action === "reboot" ? "开始" : ""}${VERBS[action]}` : "主机已无响应"),
  goneNote: (action, isConfirmed) => `${isConfirmed ? "" : `主机很可能已经${VERBS[action]}。`}主机恢复后，本页会自动重连。`,
  stalled: "守护进程没有响应，恢复后将重新倒计时。",
  outOfContact: "主机没有响应，倒计时可能仍在继续。",
  cancelNotThrough: "尚未取消",
  cancelRetrying: `取消请求尚未送达，正在重试。也可以在主机上运行 ${code("dshplay power cancel")}。`,
  cancelLate: "未能及时取消",

  failures: {
    "contact-none": () => ({ why: "主机没有响应。", fix: "请检查网络后重试。" }),
    "contact-no-keeper": () => ({ why: "守护进程没有响应。", fix: "请过几秒再试。" }),
    "contact-signed-out": () => ({ why: "本页的登录已失效。", fix: LOG_IN }),
    "drain-timeout": ({ waits }) => ({
      why: `等待超时，${waits.join("、")} 仍未结束。`,
      fix: `请等它结束后再重启，或调大 ${code("drain_timeout")}。如需强行中断，可运行 ${code("dshplay restart --force")}。`,
    }),

    "no-policy": () => ({ why: "这台主机没有配置电源策略。", fix: `请在剧本中加入 ${code("dsh_power_policy")} 并应用。` }),
    "not-armed": () => ({ why: "原来的预约已不存在。", fix: "请重新预约。" }),
    "no-command": ({ subject }) => ({ why: `找不到命令 ${code(subject)}。`, fix: `请检查电源策略中的 ${code("commands")}。` }),
    "command-failed": ({ subject, said }) => ({ why: `命令 ${code(subject)} 执行失败。`, said, fix: `请检查电源策略中的 ${code("commands")}。` }),
    "no-polkit-rule": () => ({ why: "当前用户没有执行此电源操作的权限。", fix: `请以管理员身份应用 ${code("playbooks/power-permission.yml")}。` }),
    "no-windows-right": () => ({ why: "当前用户没有执行此电源操作的权限。", fix: "请管理员授予“关闭系统”权限。" }),
    "not-at-screen": () => ({ why: "只有管理员或在本机屏幕前登录的用户才能执行此操作。", fix: `请在本机登录，或${OWN_COMMAND}。` }),
    "no-automation": ({ said }) => ({ why: "系统不允许自动执行此操作。", said, fix: "请在“系统设置 > 隐私与安全性 > 自动化”中允许 Python 控制“系统事件”。" }),
    unsupported: () => ({ why: "这台主机不支持此操作。", fix: "请选择其他操作。" }),
    blocked: ({ subject, said }) => ({ why: `${code(subject)} 正在阻止此操作。`, said, fix: "请等它结束后再试。" }),
    "system-refused": ({ said }) => ({ why: "系统拒绝了此操作。", said, fix: `可以${OWN_COMMAND}。` }),

    "boot-failed": withOriginal(() => "按当前配置，服务无法启动。", RESCUE),
    unchecked: () => ({ why: "服务没有响应健康检查。", fix: `如果一直如此，请运行 ${code("dshplay restart --force")}。` }),
    "row-failed": rowFailed,
    "row-pending": rowFailed,
    "client-failed": withOriginal(() => "有插件的页面脚本无法加载。", RESCUE),
    "preset-failed": withOriginal(() => "有预设无法加载。", RESCUE),
    "sessions-unreadable": withOriginal(() => "无法读取已保存的会话。", RESCUE),
    "unknown-preset": withOriginal(() => "默认预设不存在。", "请把默认预设改为已有的预设。"),
    "unknown-model": withOriginal(() => "默认模型不可用。", "请检查默认模型及其提供方的名称。"),
    "missing-credential": withOriginal(() => "默认模型没有可用的密钥。", `请在设置的“模型”页填写密钥，或用 ${code("dsh_credential")} 写入。`),
  },
  otherFailure: (failure) =>
    failure.file
      ? withOriginal(({ file, line }) => `${code(file)} 第 ${line} 行有误。`, `请修正后重试。${code("dshplay validate")} 可以列出所有问题。`)(failure)
      : withOriginal(() => "主机报告了一个错误。", `详情请在主机上查看 ${code("dshplay logs")}。`)(failure),
};
