// An echo bot on LINE's Node.js SDK. It knows nothing of duduclaw-ingress.
const http = require("node:http");
const { LineBotClient, messagingApi, middleware } = require("@line/bot-sdk");

const channelAccessToken = process.env.CHANNEL_TOKEN;
const client =
  process.argv[2] === "LineBotClient"
    ? LineBotClient.fromChannelAccessToken({ channelAccessToken, apiBaseURL: process.env.API_URL })
    : new messagingApi.MessagingApiClient({ channelAccessToken, baseURL: process.env.API_URL });
const verified = middleware({ channelSecret: process.env.CHANNEL_SECRET });

async function echo({ type, message, replyToken }) {
  if (type !== "message" || message.type !== "text") return;
  const result = await client
    .replyMessage({ replyToken, messages: [{ type: "text", text: `bot: ${message.text}` }] })
    .then((sent) => `sent ${sent.sentMessages.length}`, (error) => `refused ${error.status}`);
  console.log(`${message.text} ${result}`);
}

http
  .createServer((request, response) =>
    verified(request, response, async (error) => {
      if (!error) await Promise.all(request.body.events.map(echo));
      response.writeHead(error ? 400 : 200).end();
    }),
  )
  .listen({ fd: Number(process.env.SOCKET) });
