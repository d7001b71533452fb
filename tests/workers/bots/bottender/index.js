// An echo bot on Bottender. It knows nothing of duduclaw-ingress.
module.exports = async function echo(context) {
  if (context.event.isText) await context.sendText(`bot: ${context.event.text}`);
};
